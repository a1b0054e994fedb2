/* login_browser.h: sends the user's browser somewhere, and waits on loopback for it to come back.
 *
 * Threads: one. Requests are served only inside login_browser_wait. */
#pragma once
#include "backend/oauth/flow.h"

typedef struct LoginBrowser LoginBrowser;
/* Judges a return. SB_ERROR_NOT_FOUND means that it is not the awaited one. */
typedef bool (*LoginBrowserFunc)(const OAuthReturn *answer, void *data, GError **error);

/* Where the settings say, or else on any port. A redirect URI that is not on loopback can only be pasted. */
LoginBrowser *login_browser_listen(const OAuthSettings *settings, GError **error);
void login_browser_free(LoginBrowser *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoginBrowser, login_browser_free)

const char *login_browser_return_url(const LoginBrowser *self);
/* With $BROWSER, or else the desktop's opener. False if that could not be started. */
bool login_browser_open(const char *url);
/* Until the browser has come back, or the address that it was sent to is pasted on standard input. */
bool login_browser_wait(LoginBrowser *self, Deadline deadline, LoginBrowserFunc judge, void *data,
                        GError **error);
