/* labels.h: which search a call answers, and so what a conversation's events teach.
 *
 * A call names no search, and one host may hold several conversations that we cannot tell apart. So a call
 * is only linked on evidence, in this order:
 *   1. the latest text for which the tool was offered. If the tool has served it already, the call is
 *      a repeat;
 *   2. the text that had the tool highest among its candidates;
 *   3. the only request made since the call before.
 * An alternative counts as offered. But a tool that was offered as another's prerequisite answers no text, so
 * its call is linked to none. A search that is merely not followed up teaches nothing: the person may have
 * changed their mind. It counts as unserved only if the host searched again, and no call since can have been
 * its answer. */
#pragma once
#include "learning/events.h"
#include "learning/examples.h"

/* How far back a call looks: in time, and in events. */
#define LABEL_WINDOW (10 * G_TIME_SPAN_MINUTE)
enum { LABEL_EVENTS = 64 };

typedef struct {
    GPtrArray *examples; /* the new ones: of calls, and of spent searches that nothing served */
    GPtrArray *teachers; /* the events that are now `taught` */
    size_t spent;        /* so many of the oldest events are out of every later call's reach */
} Labels;

/* `events` are one conversation's, oldest first. */
Labels labels_draw(const GPtrArray *events, gint64 now);
void labels_clear(Labels *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Labels, labels_clear)
