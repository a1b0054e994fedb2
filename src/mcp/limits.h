/* limits.h: what hosts may ask of one process. docs/limits.md states them for users. */
#pragma once
#include "base/bounds.h"

#define MAX_CONNECTIONS 4096
#define MAX_CALLS_IN_FLIGHT 2048 /* and as many subscriptions again */
#define MAX_BATCH_MESSAGES 100
#define MAX_FORWARDED_MB 8             /* of one message that is passed to another replica */
#define MAX_PLAIN_BODY_BYTES (4 << 20) /* on any route but /mcp */
/* The Budget. Small messages are not counted, since the limits above bound them. Ordinary ones have a reserve
 * beyond it, so that large ones cannot crowd them out. */
#define MAX_HELD_BYTES (256 << 20)
#define SMALL_MESSAGE_BYTES (16 << 10)
#define ORDINARY_MESSAGE_BYTES (1 << 20)
#define ORDINARY_RESERVE_BYTES (32 << 20)

#define MAX_PROGRESS_BYTES (64 << 10)
#define LAGGING_SECONDS 0.25 /* without reading, after which a host gets no progress notices */
