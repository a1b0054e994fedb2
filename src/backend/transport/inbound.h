/* inbound.h: reads what a backend has sent, on any transport, and hands the messages in it to the calls.
 *
 * Valid JSON is passed on byte for byte. Text that is nearly a message is repaired; a reply that is beyond
 * repair fails its call at once; and anything else is taken for log output.
 *
 * Threads: any. */
#pragma once
#include "backend/transport/pending_calls.h"
#include "protocol/frame.h"

/* `related` is the id of the request on whose stream it came, or 0. */
void inbound_deliver(PendingCalls *pending, Frame *frame, gint64 related);
