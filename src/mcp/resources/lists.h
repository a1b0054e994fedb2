/* lists.h: the resources, templates and prompts that the backends in a scope list.
 *
 * Hosts ask for these whenever they start, which must not start every backend. So each list is kept in the
 * store for a day, and a stopped command is started only if none is kept. Backends are asked in parallel, and
 * one that is down or slow gives its kept list or none, with a warning in the log. A slow one is read to the
 * end all the same, and if it was left out, hosts are told to ask again. */
#pragma once
#include "service/service.h"

bool server_has_capability(const Server *server, const char *capability);
/* For each server of the scope, in order, a JSON array of what it lists. The caller frees them. `gaps`,
 * unless NULL, is an open JSON object, which gets the id of each server whose list is not whole, and a word
 * for why. */
GStrv lists_gather(Service *service, const Scope *scope, const ListKind *kind, Cancel *cancel, GString *gaps);

/* The store's topic, and kind of ephemeral text, for a list that has come after a request went without it.
 * No two such texts are the same. */
#define LATE_LISTS "late-offers"
bool late_list_concerns(const char *text, const Scope *scope, const char *capability);
