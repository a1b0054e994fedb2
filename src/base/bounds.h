/* bounds.h: the limits that several folders share. docs/limits.md states them for users. */
#pragma once

#define MAX_MESSAGE_BYTES (64 << 20) /* one JSON-RPC message, in either direction */
#define MAX_JSON_DEPTH 256
#define MAX_REQUEST_CHARS 20000 /* the text of a search */
#define MAX_STEPS 100
#define MAX_SERVER_ID 64
