/* login_browser.h: sends the user's browser somewhere, and waits on loopback for it to come back.
 *
 * Threads: one. Requests are served only inside browser_wait. */
#pragma once
#include "backend/oauth/flow.h"

typedef struct Browser Browser;
/* Judges a return. SB_ERROR_NOT_FOUND means that it is not the awaited one. */
typedef bool (*BrowserFunc)(const OAuthReturn *answer, void *data, GError **error);

Browser *browser_listen(int port, GError **error); /* 0: any */
void browser_free(Browser *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_free)

const char *browser_return_url(const Browser *self);
/* With $BROWSER, or else the desktop's opener. False if that could not be started. */
bool browser_open(const char *url);
/* Until the browser has come back, or the address that it was sent to is pasted on standard input. */
bool browser_wait(Browser *self, Deadline deadline, BrowserFunc judge, void *data, GError **error);
