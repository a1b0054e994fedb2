/* spec.h: one backend as configured, with its variables resolved.
 *
 * Ownership: counted references.
 * Threads:   immutable. */
#pragma once
#include "base/hash.h"
#include "base/json/span.h"
#include "base/sync.h"
#include "base/text.h"
#include "config/restrictions.h"

typedef enum { TIER_ORG, TIER_CHANNEL, TIER_USER } Tier; /* most trusted first */
/* TRANSPORT_HTTP is Streamable HTTP, falling back to HTTP+SSE. */
typedef enum { TRANSPORT_STDIO, TRANSPORT_HTTP, TRANSPORT_SSE } TransportKind;
typedef enum { ERA_UNKNOWN, ERA_LEGACY, ERA_MODERN } Era;

typedef struct {
    char *client_id, *client_secret; /* a client registered beforehand */
    char *client_metadata_url;
    char *scope; /* separated by spaces */
    int callback_port;
    char *redirect_uri;                  /* for providers that match it exactly */
    char *metadata_url;                  /* of the authorization server, in place of discovery */
    char *authorization_url, *token_url; /* in place of the metadata's */
    char *issuer;                        /* the only one that may be given the client's secret */
    char *audience;                      /* separated by spaces */
    char *resource;                      /* in place of the server's URL */
    bool off;                            /* never sign in */
} OAuthSettings;

typedef struct {
    RefCount refs;
    char *id;
    char *name; /* as written */
    Tier tier;
    char *owner;
    gint64 registration;
    GStrv agents; /* as declared; NULL if there is no list */
    /* Keys what is stored. It covers all that decides whom we talk to and as whom, but not the id. */
    char definition[HASH_SIZE];
    /* Covers every field: two specs with one fingerprint are interchangeable. */
    char fingerprint[HASH_SIZE];
    char *problem; /* why it cannot be used, such as an unset variable; or NULL */
    char *warning; /* what its entry asks for that is not honoured; or NULL */
    bool disabled;
    bool by_user; /* its user added it, so its values are theirs to see */

    TransportKind transport;
    Era era; /* set to skip detection */
    GStrv argv;
    GStrv env; /* NAME=value, of its own alone */
    char *folder;
    char *url;
    GStrv headers; /* "Name: value" */
    OAuthSettings oauth;
    bool public_only;
    bool shared;       /* all users share one process, or one OAuth sign-in */
    bool keep_daemons; /* what has left its process group outlives it */

    double start_seconds, call_seconds; /* the latter is renewed by progress */
    double max_call_seconds;            /* however much progress it reports */
    Restrictions restrictions;
    GStrv secrets; /* longest first */
} ServerSpec;

/* A spec with the same name and owner that has only a `problem`, so that it is listed and never started. */
ServerSpec *spec_set_aside(const ServerSpec *self, const char *problem);
ServerSpec *spec_ref(const ServerSpec *self);
void spec_unref(ServerSpec *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServerSpec, spec_unref)

/* The server id for a configured name. It may be empty or too long, which spec_read refuses. */
char *spec_id_for(const char *name);
/* Its command is `switchboard stdio`, which would start itself without end. */
bool spec_is_switchboard(const ServerSpec *self);
const char *tier_name(Tier tier);
const char *transport_name(TransportKind transport);
