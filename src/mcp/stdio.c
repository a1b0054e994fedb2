/* Threads take turns to read, and the one that has read a request answers it. Handing it to another thread
 * would add a wake-up to every call (docs/performance.md has the cost).
 *
 * Invariants:
 * - At most one thread has the turn. It alone touches `peer`, `context`, `frame`, `buffer` and `opened`, so
 * messages are opened in the order sent, and a cancellation finds the request that it follows.
 * - While the input lasts, `readers` is at least 1: a thread that never waits for a backend. So the host's
 *   cancellations and answers are heard however many calls are blocked.
 * - Every batch that is opened is answered exactly once. If no thread can be had for it, it is refused. */
#include "mcp/stdio.h"

#include "base/thread_pool.h"
#include "mcp/batch.h"
#include "mcp/limits.h"
#include "mcp/stdio_context.h"
#include "mcp/stdio_output.h"
#include "mcp/stdio_turn.h"
#include "mcp/subscription.h"

#include <errno.h>
#include <unistd.h>

#define READ_BYTES (64 << 10)
#define KEPT_READERS 2 /* so that calls made one at a time start no thread */
#define LAST_WORDS_SECONDS 1
#define HURRY_CHECK_SECONDS 0.05

typedef struct {
    Service *service;
    RequestTable *requests;
    Signals *signals;
    StdioOutput *output;
    ThreadPool *threads;
    double client_seconds;

    StdioTurn *turn;
    atomic_int readers; /* the threads that wait for the turn or have it */
    atomic_uint listed; /* the Changes that the host has asked about, and so should hear of */

    Peer peer;
    StdioContext context;
    Frame frame;
    char *buffer;
    GQueue opened; /* of Work, from this turn's read */
} Stdio;

typedef struct {
    Stdio *host;
    MessageBatch *batch;
} Work;

static bool send_line(const GString *line, SendMode mode, void *data) {
    Stdio *self = data;
    return stdio_output_send(self->output, line, mode == SEND_OR_DROP ? LAGGING_SECONDS : WAIT_FOR_EVER);
}

static void answer_early(const GString *line, void *data) {
    send_line(line, SEND_OR_WAIT, data);
}

static void overhear(const Message *message, void *data) {
    Stdio *self = data;
    stdio_context_hear(&self->context, &self->peer, message);
}

static void answer(Stdio *self, MessageBatch *batch) {
    g_auto(Reservation) memory = {.budget = request_table_budget(self->requests)};
    g_autoptr(GString) line = message_batch_answer(batch, &memory, NULL);
    /* A small reply takes no more room than the error that would stand in for it. */
    if (!line || stdio_output_send(self->output, line, memory.counted ? self->client_seconds : WAIT_FOR_EVER))
        return;
    g_string_free(line, TRUE);
    reservation_clear(&memory);
    line = message_batch_drop_replies(batch, "the host did not read it in time (--client-timeout)");
    if (line)
        send_line(line, SEND_OR_WAIT, self);
}

static void run_work(void *data) {
    g_autofree Work *work = data;
    g_autoptr(MessageBatch) batch = work->batch;
    answer(work->host, batch);
    /* A client may probe with a process that it then throws away, which should start no backend. */
    if (message_batch_request(batch, "tools/list"))
        service_start(work->host->service);
}

static void refuse_work(Work *work) {
    message_batch_refuse(work->batch, "Switchboard has run out of threads. The request was not run; send it "
                                      "again shortly.");
    run_work(work);
}

static void note_interest(Stdio *self, const MessageBatch *batch) {
    static const struct {
        const char *method;
        Change change;
    } lists[] = {
        {"tools/list", CHANGE_TOOLS}, {"prompts/list", CHANGE_PROMPTS}, {"resources/list", CHANGE_RESOURCES}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const HostRequest *request = message_batch_request(batch, lists[i].method);
        if (request && !request_is_modern(request))
            atomic_fetch_or(&self->listed, lists[i].change);
    }
}

static void on_line(Frame *frame, void *data) {
    Stdio *self = data;
    g_autoptr(MessageBatch) batch = message_batch_open(self->requests, &self->peer, frame);
    const HostRequest *handshake = message_batch_request(batch, "initialize");
    if (message_batch_has_work(batch) && !handshake) {
        note_interest(self, batch);
        Work *work = g_new(Work, 1);
        *work = (Work){self, g_steal_pointer(&batch)};
        g_queue_push_tail(&self->opened, work);
        return;
    }
    /* The handshake is answered in turn, since the lines after it depend on what it settles. So are refusals,
     * which stops us reading from a host that does not read. */
    answer(self, batch);
    if (handshake) {
        self->peer.session = handshake->peer.session;
        service_start(self->service);
    }
}

/* False at the end of the input. */
static bool read_some(Stdio *self) {
    ssize_t got = read(STDIN_FILENO, self->buffer, READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN;
    /* A last line may lack its newline. */
    frame_feed_lines(&self->frame, got ? self->buffer : "\n", got ? got : 1, on_line, self);
    return got > 0;
}

/* Reads once and passes the turn on. Gives the request that this thread should answer, if there is one. */
static Work *take_turn(Stdio *self) {
    bool more = read_some(self);
    Work *own = g_queue_pop_head(&self->opened);
    for (Work *work; (work = g_queue_pop_head(&self->opened));)
        if (!thread_pool_push(self->threads, run_work, work, NULL))
            refuse_work(work);
    if (!stdio_turn_pass(self->turn, more))
        cancel_request(&self->signals->graceful);
    return own;
}

static void read_and_answer(void *data);

/* Stops being a reader. The last one must first find a successor, which takes its place in the count. */
static bool step_aside(Stdio *self) {
    int readers = atomic_load(&self->readers);
    while (readers > 1 && !atomic_compare_exchange_weak(&self->readers, &readers, readers - 1))
        continue;
    g_assert(readers >= 1);
    return readers > 1 || thread_pool_push(self->threads, read_and_answer, self, NULL);
}

/* Becomes a reader again, unless there are enough. */
static bool step_back_in(Stdio *self) {
    int readers = atomic_load(&self->readers);
    while (readers < KEPT_READERS && !atomic_compare_exchange_weak(&self->readers, &readers, readers + 1))
        continue;
    return readers < KEPT_READERS;
}

static void read_and_answer(void *data) {
    Stdio *self = data;
    while (stdio_turn_await(self->turn)) {
        Work *work = take_turn(self);
        if (!work)
            continue;
        if (!step_aside(self)) {
            refuse_work(work);
            continue;
        }
        run_work(work);
        if (!step_back_in(self))
            return;
    }
}

static bool start_reading(Stdio *self, GError **error) {
    for (int i = 0; i < KEPT_READERS; i++)
        if (!thread_pool_push(self->threads, read_and_answer, self, error))
            return false;
    return true;
}

static void announce_change(Change change, void *data) {
    Stdio *self = data;
    if (!(atomic_load(&self->listed) & change))
        return;
    g_autoptr(GString) line = message_request((Span){0}, change_method(change), (Span){0});
    send_line(line, SEND_OR_WAIT, self);
}

/* On a thread of the pool, since a notice may block, and the main thread must stay free to shut down. */
static void announce_changes(void *data) {
    Stdio *self = data;
    changes_follow(self->service, &self->peer.identity->caller, &self->signals->graceful, announce_change,
                   self);
}

static void wind_down(Stdio *self) {
    cancel_request(&self->signals->graceful);
    stdio_turn_end(self->turn);
    request_table_close(self->requests);
    sole_host_set_roots(self->service->host, sole_host_doubts(self->service->host), (Span){0});
    g_autoptr(Catalog) catalog = ingest_catalog(self->service->ingest);
    Deadline deadline = signals_deadline(self->signals, catalog->config->settings.drain_seconds);
    while (!deadline_passed(deadline) && !cancel_requested(&self->signals->forced) &&
           !thread_pool_wait(self->threads, MIN(deadline, deadline_in(HURRY_CHECK_SECONDS))))
        continue;
    request_table_abort(self->requests);
    stdio_output_close_at(self->output, deadline_in(LAST_WORDS_SECONDS));
    thread_pool_free(self->threads);
    g_assert(!self->opened.length);
}

bool stdio_host_run(Service *service, const Identity *identity, Signals *signals, double client_seconds,
                    GError **error) {
    g_autoptr(StdioTurn) turn = stdio_turn_new(error);
    if (!turn)
        return false;
    g_autoptr(RequestTable) requests = request_table_new(service, false);
    g_autoptr(StdioOutput) output = stdio_output_new(&signals->graceful);
    g_autofree char *buffer = g_malloc(READ_BYTES);
    Stdio self = {.service = service,
                  .requests = requests,
                  .signals = signals,
                  .output = output,
                  .threads = thread_pool_new(UNLIMITED_THREADS), /* the RequestTable bounds them */
                  .client_seconds = client_seconds,
                  .turn = turn,
                  .readers = KEPT_READERS,
                  .buffer = buffer};
    self.peer = (Peer){.identity = identity,
                       .conversation = "stdio",
                       .origin = &self,
                       .hears_changes = true,
                       .send = send_line,
                       .answer_early = answer_early,
                       .overhear = overhear,
                       .data = &self};
    self.context = (StdioContext){.host = service->host, .requests = requests, .threads = self.threads};
    frame_init(&self.frame, MAX_MESSAGE_BYTES);
    bool started =
        start_reading(&self, error) && thread_pool_push(self.threads, announce_changes, &self, error);
    if (started)
        cancel_sleep(&signals->graceful, NO_DEADLINE);
    wind_down(&self);
    frame_clear(&self.frame);
    return started;
}
