/* naming.h: which servers a phrase names, and which products it names that a server is not.
 *
 * Threads: any. */
#pragma once
#include "catalog/scope.h"
#include "router/phrase.h"

/* For each server of the scope, how surely the phrase names it, from 0 to 1. For g_free(). */
float *naming_measure(const Phrase *phrase, const Scope *scope);

/* Whether the phrase names this server: by a step's prefix, or as a product. */
bool phrase_names_server(const Phrase *phrase, const Server *server);

/* Whether the word is one of the server's names, or is used by its tools or by what it says of itself. */
bool server_knows(const Server *server, const Mention *mention);
