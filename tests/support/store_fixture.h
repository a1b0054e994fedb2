/* store_fixture.h: a store with rows in every table, and the copies of it in tests/fixtures/store/. */
#pragma once
#include "store/store.h"

void store_fixture_populate(Store *store);
/* Reads the rows back through the table files, sealed values included. */
void store_fixture_assert_readable(Store *store);

char *store_fixture_path(guint version);
char *store_fixture_write_key(const char *folder); /* of every kept store; returns its path */
void store_fixture_write(void);                    /* replaces the kept store of this build's format */
