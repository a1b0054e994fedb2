/* A backend on the other end of pipes. A sender writes at once what the pipe will take, and the backend's
 * thread writes the rest. So a backend that stops reading blocks nobody, and no line is ever left half sent.
 */
#include "backend/transport/inbound.h"
#include "backend/transport/process.h"
#include "backend/transport/transport.h"
#include "base/bounds.h"
#include "protocol/line_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>

#define CHUNK_BYTES 65536
#define MAX_QUEUED_NOTICES 10000
#define EXIT_CHECK_MILLIS 500 /* a grandchild may hold the pipes open, which hides the exit */
#define INLINE_MILLIS 1       /* how long a caller reads for itself */
#define LOAN_SECONDS 0.005    /* the longest that an unsolicited message waits because of that */
#define QUIET_SECONDS 2
#define LAST_WORDS_BYTES 300

typedef struct {
    Transport base;
    TransportSetup setup;
    Process process;
    pthread_mutex_t reading; /* guards the next two, and reading standard output. Taken before `lock`. */
    LineReader lines;
    Deadline quiet_at;             /* when to stop waiting for the rest of a message */
    _Atomic Deadline inline_until; /* callers read standard output, and the thread leaves it alone */
    pthread_t thread;
    int wake[2];
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the rest, and writing to the process */
    GQueue queue;         /* of Outgoing */
    size_t written;       /* of the first */
    bool input_closed;
} StdioTransport;

static void free_queued(void *message) {
    outgoing_clear(message);
    g_free(message);
}

static void flush_locked(StdioTransport *self) {
    for (Outgoing *first; !self->input_closed && (first = g_queue_peek_head(&self->queue));) {
        ssize_t count =
            write(self->process.input, first->line->str + self->written, first->line->len - self->written);
        if (count < 0) {
            self->input_closed = errno != EAGAIN && errno != EINTR;
            return;
        }
        self->written += count;
        if (self->written == first->line->len) {
            free_queued(g_queue_pop_head(&self->queue));
            self->written = 0;
        }
    }
}

static void wake_thread(StdioTransport *self) {
    while (write(self->wake[1], "", 1) < 0 && errno == EINTR)
        continue;
}

static void stdio_send(Transport *base, Outgoing message) {
    StdioTransport *self = (StdioTransport *)base;
    g_string_append_c(message.line, '\n');
    if (!message.id)
        pending_calls_count_notice(self->setup.pending);
    LOCK(&self->lock);
    if (!message.id && self->queue.length >= MAX_QUEUED_NOTICES) {
        outgoing_clear(&message);
        return;
    }
    g_queue_push_tail(&self->queue, g_memdup2(&message, sizeof message));
    flush_locked(self);
    if (self->queue.length)
        wake_thread(self);
}

static bool stdio_withdraw(Transport *base, gint64 id) {
    StdioTransport *self = (StdioTransport *)base;
    LOCK(&self->lock);
    for (GList *link = self->queue.head; link; link = link->next) {
        if (((Outgoing *)link->data)->id != id)
            continue;
        /* A begun line must be finished. If it cannot be, it never ran, unless all but its newline went. */
        if (link == self->queue.head && self->written)
            return self->input_closed && self->written + 1 < ((Outgoing *)link->data)->line->len;
        free_queued(link->data);
        g_queue_delete_link(&self->queue, link);
        return true;
    }
    return false;
}

static void stdio_listen(Transport *base, Outgoing subscription) {
    if (subscription.line)
        stdio_send(base, subscription);
}

static void deliver_line(Frame *frame, void *data) {
    inbound_deliver(((StdioTransport *)data)->setup.pending, frame, 0);
}

/* Reads once from standard output or error. At its end, stops watching it. True if there may be more now. */
static bool take_input(StdioTransport *self, struct pollfd *watch) {
    char chunk[CHUNK_BYTES];
    ssize_t count = watch->fd < 0 ? 0 : read(watch->fd, chunk, sizeof chunk);
    if (count > 0 && watch->fd == self->process.output) {
        line_reader_feed(&self->lines, chunk, count);
        self->quiet_at = deadline_in(QUIET_SECONDS);
    } else if (count > 0) {
        stderr_tail_append(self->setup.tail, chunk, count);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        watch->fd = -1;
    }
    return count > 0;
}

static void flush_if_quiet(StdioTransport *self) {
    LOCK(&self->reading);
    /* If we were the ones held up, the rest is waiting in the pipe. */
    if (!deadline_passed(self->quiet_at) || poll(&(struct pollfd){self->process.output, POLLIN, 0}, 1, 0))
        return;
    self->quiet_at = NO_DEADLINE;
    line_reader_flush(&self->lines);
}

/* A lone caller reads its own reply, and our thread keeps away until such calls stop coming or one turns out
 * slow. That spares a hand-over between threads: on the echo call of bench/relay.py, 2.6 context switches for
 * 4.3, and a tenth of the latency. */
static void stdio_read_inline(Transport *base, gint64 id) {
    StdioTransport *self = (StdioTransport *)base;
    PendingCalls *pending = self->setup.pending;
    if (pthread_mutex_trylock(&self->reading) == 0) {
        struct pollfd output = {self->process.output, POLLIN, 0};
        if (pending_calls_awaits_only(pending, id)) {
            self->inline_until = deadline_in(LOAN_SECONDS);
            if (poll(&output, 1, INLINE_MILLIS) > 0)
                take_input(self, &output);
        }
        pthread_mutex_unlock(&self->reading);
    }
    if (pending_calls_awaits(pending, id) && atomic_exchange(&self->inline_until, 0))
        wake_thread(self);
}

enum { OUTPUT, ERRORS, WAKE, INPUT, WATCHES };

/* False once the backend no longer reads. */
static bool give_output(StdioTransport *self, struct pollfd *watches) {
    char wakes[256];
    while (watches[WAKE].revents && read(self->wake[0], wakes, sizeof wakes) > 0)
        continue;
    LOCK(&self->lock);
    flush_locked(self);
    watches[INPUT].fd = self->queue.length ? self->process.input : -1;
    return !self->input_closed;
}

static void report_end(StdioTransport *self, struct pollfd *watches) {
    bool ended = process_ended(&self->process, deadline_in(0.2));
    LOCK(&self->reading);
    /* Its last reply and last words may still be in the pipes. A grandchild could write for ever. */
    for (int i = 0; i < 32 && take_input(self, &watches[OUTPUT]) + take_input(self, &watches[ERRORS]); i++)
        continue;
    line_reader_feed(&self->lines, "\n", 1);
    line_reader_flush(&self->lines);
    g_autofree char *end =
        ended ? process_describe_end(&self->process) : g_strdup("closed its input or output");
    g_autofree char *words = stderr_tail_text(self->setup.tail, self->setup.spec, LAST_WORDS_BYTES);
    g_autofree char *flat = text_flatten(words, LAST_WORDS_BYTES);
    g_autofree char *cause = g_strconcat("the process ", end, words ? "; it last wrote: " : "", flat, NULL);
    pending_calls_close(self->setup.pending, cause);
}

static void *serve(void *data) {
    StdioTransport *self = data;
    struct pollfd watches[WATCHES] = {{self->process.output, POLLIN, 0},
                                      {self->process.errors, POLLIN, 0},
                                      {self->wake[0], POLLIN, 0},
                                      {-1, POLLOUT, 0}};
    for (Deadline next_check = 0; watches[OUTPUT].fd >= 0;) {
        if (deadline_passed(next_check)) {
            next_check = deadline_in(EXIT_CHECK_MILLIS / 1000.0);
            if (process_ended(&self->process, 0))
                break;
            flush_if_quiet(self);
        }
        int inline_millis = deadline_millis_left(self->inline_until);
        watches[OUTPUT].events = inline_millis ? 0 : POLLIN;
        if (poll(watches, WATCHES, inline_millis ? inline_millis : EXIT_CHECK_MILLIS) <= 0)
            continue;
        if (watches[OUTPUT].revents) {
            LOCK(&self->reading);
            take_input(self, &watches[OUTPUT]);
        }
        if (watches[ERRORS].revents)
            take_input(self, &watches[ERRORS]);
        if ((watches[WAKE].revents || watches[INPUT].revents) && !give_output(self, watches))
            break;
        if (self->stopping)
            return NULL;
    }
    report_end(self, watches);
    return NULL;
}

static void release(StdioTransport *self) {
    close(self->wake[0]);
    close(self->wake[1]);
    g_queue_clear_full(&self->queue, free_queued);
    line_reader_clear(&self->lines);
    g_free(self);
}

static void stdio_free(Transport *base) {
    StdioTransport *self = (StdioTransport *)base;
    self->stopping = true;
    wake_thread(self);
    pthread_join(self->thread, NULL);
    process_stop(&self->process);
    release(self);
}

Transport *stdio_transport_new(const TransportSetup *setup, GError **error) {
    static const TransportOps ops = {stdio_send, stdio_withdraw, stdio_listen, stdio_free, stdio_read_inline};
    int wake[2];
    g_autoptr(GError) cause = NULL;
    if (!g_unix_open_pipe(wake, FD_CLOEXEC, &cause)) {
        fail(error, SB_ERROR_UNAVAILABLE, "cannot open a pipe: %s", cause->message);
        return NULL;
    }
    g_unix_set_fd_nonblocking(wake[0], TRUE, NULL);
    g_unix_set_fd_nonblocking(wake[1], TRUE, NULL);
    StdioTransport *self = g_new(StdioTransport, 1);
    *self = (StdioTransport){{&ops},
                             *setup,
                             .wake = {wake[0], wake[1]},
                             .reading = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    line_reader_init(&self->lines, MAX_MESSAGE_BYTES, deliver_line, self);
    stderr_tail_reset(setup->tail);
    if (process_start(&self->process, setup->spec, error)) {
        if (thread_start(&self->thread, serve, self, error))
            return &self->base;
        process_stop(&self->process);
    }
    release(self);
    return NULL;
}
