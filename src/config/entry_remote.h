/* entry_remote.h: the URL, headers and OAuth settings of an entry. For spec_read.c. */
#pragma once
#include "config/entry_reader.h"

bool entry_has_url(const EntryReader *r);
/* Sets `url`, `transport`, `headers` and `oauth`. `type` may be NULL. */
void entry_read_remote(EntryReader *r, const char *type);
/* The client's id if it is part of the definition, else NULL. Borrowed. */
const char *entry_keyed_client(const EntryReader *r);
