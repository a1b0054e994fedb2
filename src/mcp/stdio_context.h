/* stdio_context.h: learns from the stdio host's messages what it can do and what its roots are, and keeps the
 * SoleHost that backends read up to date.
 *
 * Ownership: borrows all that it names. It must outlive the work of `threads`.
 * Threads:   only the one that has the turn to read may call it. */
#pragma once
#include "backend/context/sole_host.h"
#include "base/thread_pool.h"
#include "mcp/request_table.h"

typedef struct {
    SoleHost *host;
    RequestTable *requests;
    ThreadPool *threads;

    /* Its own; zero them. */
    Peer peer; /* for asking: a copy that no later handshake changes */
    bool shook_hands, has_roots, had_modern_roots;
    atomic_int unasked; /* the reasons to ask for roots. One thread is asking while it is above 0. */
} StdioContext;

/* For any message of the host's, before it is acted on. */
void stdio_context_hear(StdioContext *self, const Peer *peer, const Message *message);
