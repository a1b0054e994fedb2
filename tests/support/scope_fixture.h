/* scope_fixture.h: a Scope built from a catalog's JSON, with no backend, store or ingest behind it. */
#pragma once
#include "catalog/scope.h"
#include "encoder/loader.h"

/* `catalog` is {"servers": [{"id", "serverInfo", "instructions", "tools"}]}; a server with no `tools` has
 * never been listed. One with an `owner` is that user's server, and one with a `user` is their own listing.
 * Traits follow the annotations. `config` is a config file's text. With NULL `models` the indexes have words
 * alone. */
Scope *fixture_scope(Span catalog, const char *config, const ModelSet *models);
