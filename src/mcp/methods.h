/* methods.h: the MCP methods that we serve. */
#pragma once
#include "mcp/request.h"

/* Writes the members of the result into the open object `out`, or fails the request. */
typedef bool (*MethodFunc)(HostRequest *request, GString *out);

typedef struct {
    const char *name;
    MethodFunc handle;
    enum {
        METHOD_LEGACY = 1,
        METHOD_MODERN = 2,
        METHOD_BOTH = 3,
        METHOD_OWN = 4,      /* the result is ours, and is stamped as such */
        METHOD_CACHED = 8,   /* a modern result says how it may be cached */
        METHOD_CATALOG = 16, /* it needs the service to have started */
        METHOD_LASTING = 32, /* it stays open until it is cancelled */
    } flags;
} Method;

/* For a request whose era is settled. If there is none, it fails the request. */
const Method *method_find(HostRequest *request);
/* The response, as one line. NULL if it failed the request. */
GString *method_run(const Method *method, HostRequest *request);
