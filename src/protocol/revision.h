/* revision.h: the revisions of MCP. Those before REVISION_MODERN open with `initialize` and keep state. */
#pragma once

typedef enum {
    REVISION_UNKNOWN,
    REVISION_2024_11_05,
    REVISION_2025_03_26,
    REVISION_2025_06_18,
    REVISION_2025_11_25,
    REVISION_2026_07_28,
    REVISION_LAST_LEGACY = REVISION_2025_11_25,
    REVISION_MODERN = REVISION_2026_07_28,
} Revision;

/* The keys of `_meta` that stand in for the handshake in the modern era. */
#define META_PREFIX "io.modelcontextprotocol/"
#define APPS_EXTENSION "io.modelcontextprotocol/ui"
#define META_VERSION META_PREFIX "protocolVersion"
#define META_CAPABILITIES META_PREFIX "clientCapabilities"
#define META_CLIENT_INFO META_PREFIX "clientInfo"
#define META_SERVER_INFO META_PREFIX "serverInfo"
#define META_LOG_LEVEL META_PREFIX "logLevel"
#define META_SUBSCRIPTION META_PREFIX "subscriptionId"

/* Our `clientInfo` and `serverInfo`. */
#define IMPLEMENTATION_JSON "{\"name\":\"switchboard\",\"version\":\"" SWITCHBOARD_VERSION "\"}"

Revision revision_parse(const char *name); /* accepts NULL */
const char *revision_name(Revision revision);
