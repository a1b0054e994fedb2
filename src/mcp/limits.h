/* limits.h: what hosts may ask of one process. docs/limits.md states them for users. */
#pragma once
#include "base/bounds.h"

#define MAX_CONNECTIONS 4096
#define MAX_CALLS_IN_FLIGHT 2048 /* and as many subscriptions again */
#define MAX_BATCH_MESSAGES 100
#define MAX_PLAIN_BODY_BYTES (4 << 20) /* on any route but /mcp */
/* Of all requests in flight together. Small ones are exempt, so that large ones cannot crowd them out. */
#define MAX_HELD_BYTES (256 << 20)
#define SMALL_REQUEST_BYTES (16 << 10)
