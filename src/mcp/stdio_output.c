#include "mcp/stdio_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#define POLL_MILLIS 100 /* how soon a blocked write notices `close_at` */

struct StdioOutput {
    Cancel *gone;
    int original_mode;
    _Atomic Deadline close_at;
    _Atomic Deadline moved_at; /* when the line under way was begun, or last advanced */

    /* A flag and not a held mutex marks the writer, so that the wait for a turn can be given up. */
    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    bool writing, closed;
};

StdioOutput *stdio_output_new(Cancel *gone) {
    StdioOutput *self = g_new(StdioOutput, 1);
    *self = (StdioOutput){.gone = gone,
                          .original_mode = fcntl(STDOUT_FILENO, F_GETFL),
                          .close_at = NO_DEADLINE,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .turn_ended = PTHREAD_COND_INITIALIZER};
    /* A terminal's mode is shared with the shell, and a terminal is always read. */
    if (!isatty(STDOUT_FILENO))
        fcntl(STDOUT_FILENO, F_SETFL, self->original_mode | O_NONBLOCK);
    return self;
}

void stdio_output_free(StdioOutput *self) {
    g_assert(!self->writing);
    fcntl(STDOUT_FILENO, F_SETFL, self->original_mode);
    g_free(self);
}

static bool take_turn(StdioOutput *self, double patience) {
    LOCK(&self->lock);
    while (self->writing) {
        Deadline give_up_at =
            patience < 0 ? NO_DEADLINE : atomic_load(&self->moved_at) + (gint64)(patience * G_USEC_PER_SEC);
        if (deadline_passed(give_up_at))
            return false;
        cond_wait_until(&self->turn_ended, &self->lock, give_up_at);
    }
    self->writing = !self->closed;
    atomic_store(&self->moved_at, deadline_in(0));
    return self->writing;
}

static void end_turn(StdioOutput *self, bool sent) {
    LOCK(&self->lock);
    g_assert(self->writing);
    self->writing = false;
    self->closed = !sent; /* whatever followed half a line would be read as part of it */
    (sent ? pthread_cond_signal : pthread_cond_broadcast)(&self->turn_ended);
}

static bool write_line(StdioOutput *self, const GString *line) {
    for (size_t done = 0; done <= line->len;) {
        struct iovec parts[] = {{line->str + done, line->len - done}, {"\n", 1}};
        ssize_t written = writev(STDOUT_FILENO, parts, G_N_ELEMENTS(parts));
        if (written >= 0) {
            done += written;
            atomic_store(&self->moved_at, deadline_in(0));
        } else if (errno == EAGAIN && !deadline_passed(atomic_load(&self->close_at))) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, POLL_MILLIS);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool stdio_output_send(StdioOutput *self, const GString *line, double patience) {
    if (!take_turn(self, patience))
        return false;
    bool sent = write_line(self, line);
    end_turn(self, sent);
    if (!sent)
        cancel_request(self->gone);
    return sent;
}

void stdio_output_close_at(StdioOutput *self, Deadline deadline) {
    atomic_store(&self->close_at, deadline);
}
