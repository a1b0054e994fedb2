/* Threads take turns to read. The one that has read a request answers it itself, and another reads on: so no
 * hand-over stands between a host and its backend, and no thread is made for a request unless all are busy.
 *
 * Even waking that other thread costs as much as the rest of a quick call. So while requests come close
 * together and one at a time, none is woken: an idle thread looks in every millisecond, and reads if nobody
 * else does. */
#include "mcp/stdio.h"

#include "base/bounds.h"
#include "mcp/batch.h"
#include "mcp/subscription.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#define READ_BYTES (64 << 10)
#define SPARE_THREADS 4
#define LOOK_IN_SECONDS 0.001
#define LIVELY_SECONDS 0.02
#define LAST_WORDS_SECONDS 1
#define WRITE_POLL_MILLIS 100
#define POLL_SECONDS 0.005

typedef struct {
    Service *service;
    RequestTable *requests;
    Signals *signals;
    int interrupt[2];   /* a pipe that ends the reading */
    atomic_uint listed; /* the Changes that the host has asked about, and so should hear of */

    /* Belong to the thread whose turn it is to read. */
    Peer peer;
    Frame frame;
    char *buffer;

    pthread_mutex_t output;
    _Atomic Deadline write_deadline; /* so that a host that has stopped reading cannot keep us from exiting */

    pthread_mutex_t lock;
    pthread_cond_t wanted;
    GQueue batches;
    bool reading, ended, looking_in;
    Deadline lively_until;
    int threads, idle, answering;
    bool summoned; /* a thread has been woken or started, and has yet to look for work */
} Stdio;

static bool send_line(const GString *line, void *data) {
    Stdio *self = data;
    LOCK(&self->output);
    for (size_t done = 0; done <= line->len;) {
        struct iovec parts[] = {{line->str + done, line->len - done}, {"\n", 1}};
        ssize_t written = writev(STDOUT_FILENO, parts, G_N_ELEMENTS(parts));
        if (written >= 0) {
            done += written;
        } else if (errno == EAGAIN && !deadline_passed(atomic_load(&self->write_deadline))) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, WRITE_POLL_MILLIS);
        } else if (errno != EINTR) {
            cancel_request(&self->signals->graceful);
            return false;
        }
    }
    return true;
}

static void answer(Stdio *self, MessageBatch *batch) {
    g_autoptr(GString) line = message_batch_answer(batch, NULL);
    if (line)
        send_line(line, self);
}

static void note_interest(Stdio *self, const MessageBatch *batch) {
    const HostRequest *prompts = message_batch_request(batch, "prompts/list");
    const HostRequest *resources = message_batch_request(batch, "resources/list");
    if (prompts && !request_is_modern(prompts))
        atomic_fetch_or(&self->listed, CHANGE_PROMPTS);
    if (resources && !request_is_modern(resources))
        atomic_fetch_or(&self->listed, CHANGE_RESOURCES);
}

static void on_line(Frame *frame, void *data) {
    Stdio *self = data;
    g_autoptr(MessageBatch) batch = message_batch_open(self->requests, &self->peer, frame);
    const HostRequest *handshake = message_batch_request(batch, "initialize");
    if (message_batch_has_work(batch) && !handshake) {
        note_interest(self, batch);
        LOCK(&self->lock);
        g_queue_push_tail(&self->batches, g_steal_pointer(&batch));
        return;
    }
    /* The handshake is answered in turn, since the lines after it depend on what it settles. */
    answer(self, batch);
    if (handshake) {
        self->peer.session = handshake->peer.session;
        service_start(self->service);
    }
}

/* False at the end of the input. */
static bool read_some(Stdio *self) {
    struct pollfd inputs[] = {{STDIN_FILENO, POLLIN, 0}, {self->interrupt[0], POLLIN, 0}};
    if (poll(inputs, G_N_ELEMENTS(inputs), -1) < 0)
        return errno == EINTR;
    if (inputs[1].revents)
        return false;
    ssize_t got = read(STDIN_FILENO, self->buffer, READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN;
    /* A last line may lack its newline. */
    frame_feed_lines(&self->frame, got ? self->buffer : "\n", got ? got : 1, on_line, self);
    return got > 0;
}

static void *work(void *data);

/* With the lock held: sees to it that another thread comes for what is left to do. */
static bool summon(Stdio *self, GError **error) {
    if (self->summoned || (!self->batches.length && (self->reading || self->ended)))
        return true;
    if (!self->idle && !thread_start(NULL, work, self, error))
        return false;
    self->threads += !self->idle;
    self->summoned = true;
    return true;
}

static void take_batch(Stdio *self) {
    MessageBatch *batch = g_queue_pop_head(&self->batches);
    bool needs_help = self->answering++ || self->batches.length || !self->looking_in;
    self->lively_until = deadline_in(LIVELY_SECONDS);
    if (needs_help)
        summon(self, NULL); /* if it fails, the rest waits for a thread to come free */
    pthread_mutex_unlock(&self->lock);
    if (needs_help)
        pthread_cond_signal(&self->wanted);
    answer(self, batch);
    /* A client may probe with a process that it then throws away, which should start no backend. */
    if (message_batch_request(batch, "tools/list"))
        service_start(self->service);
    message_batch_free(batch);
    pthread_mutex_lock(&self->lock);
    self->answering--;
}

static void take_reading(Stdio *self) {
    self->reading = true;
    pthread_mutex_unlock(&self->lock);
    bool more = read_some(self);
    if (!more)
        cancel_request(&self->signals->graceful);
    pthread_mutex_lock(&self->lock);
    self->reading = false;
    self->ended = !more;
    if (self->ended)
        pthread_cond_broadcast(&self->wanted);
}

static void stand_by(Stdio *self) {
    bool looks_in = !self->looking_in && !deadline_passed(self->lively_until);
    self->looking_in |= looks_in;
    self->idle++;
    cond_wait_until(&self->wanted, &self->lock, looks_in ? deadline_in(LOOK_IN_SECONDS) : NO_DEADLINE);
    self->idle--;
    self->looking_in &= !looks_in;
    self->summoned = false;
}

static void *work(void *data) {
    Stdio *self = data;
    LOCK(&self->lock);
    for (self->summoned = false;;) {
        if (self->batches.length) {
            take_batch(self);
        } else if (!self->reading && !self->ended) {
            take_reading(self);
        } else if (self->ended || self->idle >= SPARE_THREADS) {
            break;
        } else {
            stand_by(self);
        }
    }
    self->threads--;
    return NULL;
}

static bool start_reading(Stdio *self, GError **error) {
    LOCK(&self->lock);
    return summon(self, error);
}

static bool is_done(Stdio *self) {
    LOCK(&self->lock);
    return !self->threads;
}

static bool await_threads(Stdio *self, Deadline deadline, Cancel *hurry) {
    while (!is_done(self) && !deadline_passed(deadline) && cancel_sleep(hurry, deadline_in(POLL_SECONDS)))
        continue;
    return is_done(self);
}

static void announce_change(Change change, void *data) {
    Stdio *self = data;
    if (!(atomic_load(&self->listed) & change))
        return;
    g_autoptr(GString) line = message_request((Span){0}, change_method(change), (Span){0});
    send_line(line, self);
}

static void wind_down(Stdio *self) {
    close(self->interrupt[1]);
    inflight_close(self->requests);
    g_autoptr(Catalog) catalog = ingest_catalog(self->service->ingest);
    if (await_threads(self, signals_deadline(self->signals, catalog->config->settings.drain_seconds),
                      &self->signals->forced))
        return;
    inflight_abort(self->requests);
    atomic_store(&self->write_deadline, deadline_in(LAST_WORDS_SECONDS));
    await_threads(self, NO_DEADLINE, NULL);
}

bool stdio_host_run(Service *service, const Identity *identity, Signals *signals, GError **error) {
    g_autoptr(RequestTable) requests = inflight_new(service, false);
    g_autofree char *buffer = g_malloc(READ_BYTES);
    Stdio self = {.service = service,
                  .requests = requests,
                  .signals = signals,
                  .buffer = buffer,
                  .output = PTHREAD_MUTEX_INITIALIZER,
                  .write_deadline = NO_DEADLINE,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .wanted = PTHREAD_COND_INITIALIZER};
    self.peer = (Peer){.identity = identity,
                       .conversation = "stdio",
                       .origin = &self,
                       .hears_changes = true,
                       .send = send_line,
                       .data = &self};
    if (!g_unix_open_pipe(self.interrupt, FD_CLOEXEC, error))
        return false;
    frame_init(&self.frame, MAX_MESSAGE_BYTES);
    /* A terminal's mode is shared with the shell, and a terminal is always read. */
    int mode = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, isatty(STDOUT_FILENO) ? mode : mode | O_NONBLOCK);
    bool started = start_reading(&self, error);
    if (started)
        changes_follow(service, &identity->caller, &signals->graceful, announce_change, &self);
    wind_down(&self);
    fcntl(STDOUT_FILENO, F_SETFL, mode);
    close(self.interrupt[0]);
    frame_clear(&self.frame);
    return started;
}
