/* audit.h: the audit log over HTTP. */
#pragma once
#include "http/request.h"

/* Replies with one page of it. The caller has checked that the request is an admin's. */
void audit_reply_page(WebRequest *request);
/* Whoever passed the guard of an admin's route. It borrows from `request`. */
AuditActor audit_admin_of(const WebRequest *request);
