#include "mcp/stdio_turn.h"

#include "base/latch.h"
#include "base/sync.h"

#include <errno.h>
#include <unistd.h>

static bool fail_to_watch(GError **error) {
    return fail(error, SB_ERROR_LIMIT, "cannot watch standard input: %s", g_strerror(errno));
}

#ifdef HAVE_EPOLL
/* A thread that finds the turn free takes it and polls, since a pipe wakes a poll on the writer's own core,
 * and an epoll on a sleeping one. The others stand by in epoll, which is armed only while the turn is free.
 * So they are woken for nothing but input that comes while every reader is at work. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct StdioTurn {
    Latch ended;
    int epoll;
    int input;         /* standard input, or an eventfd that stands in for a file, which epoll cannot watch */
    atomic_bool taken; /* also orders the holders' memory, which epoll does not promise */
};

static bool watch(StdioTurn *self, int operation, int descriptor, uint32_t flags) {
    struct epoll_event event = {flags, {.fd = descriptor}};
    return epoll_ctl(self->epoll, operation, descriptor, &event) == 0;
}

static bool start(StdioTurn *self) {
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll < 0 || !watch(self, EPOLL_CTL_ADD, self->ended.fd, EPOLLIN))
        return false;
    if (watch(self, EPOLL_CTL_ADD, STDIN_FILENO, EPOLLONESHOT))
        return true;
    return errno == EPERM && (self->input = eventfd(1, EFD_CLOEXEC)) >= 0 &&
           watch(self, EPOLL_CTL_ADD, self->input, EPOLLONESHOT);
}

static void stop(StdioTurn *self) {
    close(self->epoll);
    if (self->input > STDIN_FILENO)
        close(self->input);
}

bool stdio_turn_await(StdioTurn *self) {
    while (atomic_exchange(&self->taken, true)) {
        struct epoll_event event;
        if (epoll_wait(self->epoll, &event, 1, -1) == 1 && event.data.fd == self->ended.fd)
            return false;
    }
    watch(self, EPOLL_CTL_MOD, self->input, EPOLLONESHOT);
    struct pollfd ready[] = {{self->input, POLLIN, 0}, {self->ended.fd, POLLIN, 0}};
    while (poll(ready, G_N_ELEMENTS(ready), -1) < 0 && errno == EINTR)
        continue;
    return !ready[1].revents;
}

bool stdio_turn_pass(StdioTurn *self, bool more) {
    atomic_store(&self->taken, !more);
    return more && watch(self, EPOLL_CTL_MOD, self->input, EPOLLIN | EPOLLONESHOT);
}

#else
/* The turn is a lock, whose holder waits for input. It uses select, since macOS cannot poll a terminal or
 * /dev/null. */
#include <sys/select.h>

struct StdioTurn {
    Latch ended;
    pthread_mutex_t turn;
    bool more;
};

static bool start(StdioTurn *self) {
    pthread_mutex_init(&self->turn, NULL);
    self->more = true;
    errno = EMFILE;
    return self->ended.fd < FD_SETSIZE;
}

static void stop(StdioTurn *self) {
    pthread_mutex_destroy(&self->turn);
}

bool stdio_turn_await(StdioTurn *self) {
    lock_take(&self->turn);
    fd_set ready;
    int count = 0;
    do {
        FD_ZERO(&ready);
        FD_SET(self->ended.fd, &ready);
        if (self->more)
            FD_SET(STDIN_FILENO, &ready);
        count = select(self->ended.fd + 1, &ready, NULL, NULL, NULL);
    } while (count < 0 && (errno == EINTR || errno == EAGAIN));
    if (self->more && (count < 0 || !FD_ISSET(self->ended.fd, &ready)))
        return true; /* if the input cannot be watched, reading it says why */
    pthread_mutex_unlock(&self->turn);
    return false;
}

bool stdio_turn_pass(StdioTurn *self, bool more) {
    self->more = more;
    pthread_mutex_unlock(&self->turn);
    return more;
}
#endif

StdioTurn *stdio_turn_new(GError **error) {
    g_autofree StdioTurn *self = g_new0(StdioTurn, 1);
    if (!latch_init(&self->ended)) {
        fail_to_watch(error);
        return NULL;
    }
    if (start(self))
        return g_steal_pointer(&self);
    fail_to_watch(error);
    stdio_turn_free(g_steal_pointer(&self));
    return NULL;
}

void stdio_turn_free(StdioTurn *self) {
    stop(self);
    latch_clear(&self->ended);
    g_free(self);
}

void stdio_turn_end(StdioTurn *self) {
    latch_open(&self->ended);
}
