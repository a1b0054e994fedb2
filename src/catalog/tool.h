/* tool.h: one tool of a backend's listing. It lives as long as its Listing. */
#pragma once
#include "base/hash.h"
#include "config/config.h"

/* What governance needs to know of a tool. */
typedef struct {
    bool read_only;   /* on its server's word or the config's, and never on a guess */
    bool destructive; /* deletes or overwrites something, or runs arbitrary code */
    bool pii;         /* its purpose is records about people */
} Traits;

typedef enum {
    TOOL_ADMITTED,
    TOOL_BROKEN, /* set aside: it cannot be called as defined */
    TOOL_HELD,   /* waits for `mcp approve` */
} ToolStatus;

typedef struct {
    char *name;
    char *id;          /* "server.name" */
    char *title;       /* or NULL */
    char *description; /* "" if it has none */
    Span definition;   /* byte for byte as listed */
    Span input_schema; /* may be absent, or of any type, in a tool that is TOOL_BROKEN */
    char hash[HASH_SIZE];
    Stated hints_read_only, hints_destructive; /* its annotations */

    /* Set by ingest before the Listing is shared. */
    Traits traits;        /* from annotations, then text. The config's word is added in a Server. */
    bool looks_read_only; /* it is, or its text reads so. Good for comparing tools; it permits nothing. */
    ToolStatus status;
    char *reason; /* why it is not admitted */
} Tool;
