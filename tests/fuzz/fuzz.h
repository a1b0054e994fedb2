/* fuzz.h: the entry point of a fuzz target, called by libFuzzer or by driver.c. */
#pragma once
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
