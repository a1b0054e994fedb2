/* sign_in_links.h: the two halves of a sign-in by link, for the routes of `serve`. backends_sign_in_advice
 * hands out the links. A link is bound to one backend and user, lapses, and is spent by the sign-in that it
 * leads to. Merely opening it does not spend it, since chat programs open links to preview them.
 *
 * Threads: any; calls block. */
#pragma once
#include "backend/sign_in.h"

#define SIGN_IN_START_PATH "/oauth/start/"
#define SIGN_IN_RETURN_PATH "/oauth/callback"

/* Where to send the browser that opened a link. SB_ERROR_NOT_FOUND if the link is not live. */
char *sign_in_start(Backends *self, const char *ticket, GError **error);
/* The same with no link, for the account of callers with no user. The caller has checked that an admin asks.
 */
char *sign_in_start_for_operator(Backends *self, const ServerSpec *spec, GError **error);
/* A reference to the backend that a link's ticket or OAuth's `state` names, or NULL; and its user, as below.
 * Anyone can make up such a name, so this proves nothing. */
ServerSpec *sign_in_subject(Backends *self, const char *ticket, char **user);
/* Whether this very answer made the sign-in that is stored, as when a browser sends it twice. */
bool sign_in_was_finished_by(Backends *self, const OAuthReturn *answer);
/* Gives a reference to the backend, and the user (the caller's to free; NULL for everyone). */
ServerSpec *sign_in_finish(Backends *self, const OAuthReturn *answer, char **user, GError **error);
