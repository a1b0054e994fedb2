#include "mcp/stdio_turn.h"

#include "base/latch.h"
#include "base/sync.h"

#include <errno.h>
#include <unistd.h>

static bool fail_to_watch(GError **error) {
    return fail(error, SB_ERROR_LIMIT, "cannot watch standard input: %s", g_strerror(errno));
}

#ifdef HAVE_EPOLL
/* The kernel gives out the turn, as a one-shot event, so a thread that stands by is not woken until there is
 * input for it. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct StdioTurn {
    Latch ended;
    int epoll;
    int input;         /* standard input, or an eventfd that stands in for a file, which epoll cannot watch */
    atomic_bool taken; /* also orders the holders' memory, which epoll does not promise */
};

static bool watch(StdioTurn *self, int operation, int descriptor, uint32_t flags) {
    struct epoll_event event = {EPOLLIN | flags, {.fd = descriptor}};
    return epoll_ctl(self->epoll, operation, descriptor, &event) == 0;
}

static bool start(StdioTurn *self) {
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll < 0 || !watch(self, EPOLL_CTL_ADD, self->ended.fd, 0))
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
    struct epoll_event event;
    while (epoll_wait(self->epoll, &event, 1, -1) < 0)
        g_assert(errno == EINTR);
    if (event.data.fd == self->ended.fd)
        return false;
    bool was_taken = atomic_exchange(&self->taken, true);
    g_assert(!was_taken);
    return true;
}

bool stdio_turn_pass(StdioTurn *self, bool more) {
    atomic_store(&self->taken, false);
    return more && watch(self, EPOLL_CTL_MOD, self->input, EPOLLONESHOT);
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
