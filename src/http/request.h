/* request.h: an HTTP request as a route's handler sees it. `Host`, `Origin`, size and the route's guard have
 * been checked by then.
 *
 * Ownership: all that a WebRequest gives is borrowed until the handler returns.
 * Threads:   a handler runs on its connection's own thread, and may block. */
#pragma once
#include "auth/dashboard_key.h"

typedef enum {
    GUARD_NONE,
    GUARD_CALLER, /* a Bearer token, unless anonymous use is still open; fills in `identity` */
    GUARD_ADMIN, /* X-Admin-Token, or a member of `admin_group`; 404 while neither is set; fills in `admin` */
    GUARD_PAGE,  /* a key of the dashboard, or what web_is_admin takes; fills in `is_admin` and `admin` */
    GUARD_PAGE_ADMIN, /* the same, but not a link's key, and only from the dashboard's own page */
} Guard;

typedef struct WebExchange WebExchange;

typedef struct {
    Service *service;
    const char *method;
    const char *tail; /* what the `*` of the route's path stood for, decoded */
    const GString *body;
    Identity identity;
    Identity admin; /* set by GUARD_ADMIN and web_is_admin; it has no user if the shared token was sent */
    bool is_admin;
    WebExchange *exchange;
} WebRequest;

typedef struct {
    const char *method;
    const char *path; /* a final `*` matches any rest */
    Guard guard;
    void (*handle)(WebRequest *request);
} Route;

/* Each routes/NAME.c defines one of these tables, ended by an empty row. listener.c lists them. */
extern const Route admin_routes[];
extern const Route dashboard_routes[];
extern const Route dashboard_action_routes[];
extern const Route door_routes[];
extern const Route mcp_routes[];
extern const Route monitoring_routes[];
extern const Route oauth_routes[];
extern const Route resource_metadata_routes[];
extern const Route servers_routes[];

/* NULL if absent. */
const char *web_header(const WebRequest *self, const char *name);
const char *web_query(const WebRequest *self, const char *name);
/* The same, but that a blank one is absent too, as a form's empty field is. */
const char *web_filter(const WebRequest *self, const char *name);
/* Whether it carries the admin token, or that of a member of `admin_group`, as X-Admin-Token or as Bearer. */
bool web_is_admin(const WebRequest *self);
AdminKeys web_admin_keys(const WebRequest *self, const Config *config);

/* A handler adds any headers, then replies exactly once. Everything is copied. */
void web_add_header(WebRequest *self, const char *name, const char *value);
/* For a caller who is past their quota. */
void web_add_retry_after(WebRequest *self);
void web_reply(WebRequest *self, int status, const char *content_type, const char *body, size_t size);
void web_reply_json(WebRequest *self, int status, const char *json);
/* The same for a large body, which it takes instead of copying. */
void web_reply_take(WebRequest *self, int status, const char *content_type, GString *body);
/* {"error": "..."} */
void web_refuse(WebRequest *self, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The same, with the status that suits the error's code. */
void web_fail(WebRequest *self, const GError *error);

/* Requested when the client goes away, or the time to drain is up. */
Cancel *web_hangup(WebRequest *self);
