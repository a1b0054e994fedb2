/* accounts.h: which stored sign-in an entry uses.
 *
 * A sign-in is kept under the entry's definition and not its name, so that it survives a renaming. Entries
 * with one definition (siblings) may be meant for different accounts, so a sign-in that is made while there
 * are siblings is kept under the name as well. The nameless one is marked with the entries that use it, or
 * else a sibling that is added later would act as that account. One with no mark serves all siblings until
 * one of them signs in anew. To delete one of two siblings looks like a renaming, so a further mark says that
 * there have been several entries. From then on the nameless one serves only those that are marked.
 *
 * An Account borrows from the spec and the user (NULL: the operator, or anyone unnamed).
 *
 * Threads: any. Only accounts_record and accounts_note_siblings block. */
#pragma once
#include "backend/oauth/grant_cache.h"

Account account_in_use(GrantCache *cache, const ServerSpec *spec, const char *user);
bool account_is_signed_in(GrantCache *cache, const ServerSpec *spec, const char *user);
/* Where a new sign-in goes: never over one that a sibling uses. */
Account account_for_sign_in(GrantCache *cache, const ServerSpec *spec, const char *user);
/* Sets the marks, after a sign-in to the account that account_for_sign_in gave. */
bool accounts_record(GrantCache *cache, Store *store, const ServerSpec *spec, const Account *account,
                     GError **error);
/* After grant_cache_declare: marks the nameless sign-ins of those entries that have siblings. */
void accounts_note_siblings(GrantCache *cache, Store *store, const GPtrArray *specs);
