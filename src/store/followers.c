#include "store/followers.h"

#include "base/backoff.h"
#include "base/cancel.h"
#include "store/private.h"

#include <fcntl.h>
#include <unistd.h>

#define POLL_BACKOFF ((Backoff){0.005, 0.02})
#define TO_THE_END 0 /* as the length of a lock */

struct Follower {
    int fd;
};

/* Named after the store, since several on PostgreSQL may share a state folder. */
static int open_file(const Store *store, int flags) {
    char hash[HASH_SIZE];
    hash_text(store->engine == &postgres_engine ? store->location : "", hash);
    g_autofree char *path = g_strdup_printf("%s/followers-%.8s", store->state_dir, hash);
    return open(path, flags | O_CLOEXEC, 0600);
}

static struct flock range(short type, gint64 start, gint64 length) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

Follower *follower_new(const Store *store) {
    Follower *self = g_new(Follower, 1);
    self->fd = open_file(store, O_RDONLY | O_CREAT);
    follower_acknowledge(self, 0);
    return self;
}

void follower_free(Follower *self) {
    if (self->fd >= 0)
        close(self->fd);
    g_free(self);
}

void follower_acknowledge(Follower *self, gint64 number) {
    struct flock later = range(F_RDLCK, number + 1, TO_THE_END), done = range(F_UNLCK, 0, number + 1);
    if (self->fd >= 0 && fcntl(self->fd, F_SETLK, &later) == 0)
        fcntl(self->fd, F_SETLK, &done);
}

static bool is_awaited(int fd, gint64 number) {
    struct flock holder = range(F_WRLCK, number, 1);
    return fcntl(fd, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

bool followers_await(const Store *store, gint64 number, Deadline deadline) {
    int fd = open_file(store, O_RDONLY);
    if (fd < 0)
        return true;
    for (guint polls = 0; is_awaited(fd, number) && !deadline_passed(deadline); polls++)
        cancel_sleep(NULL, deadline_in(backoff_seconds(POLL_BACKOFF, polls)));
    bool served = !is_awaited(fd, number);
    close(fd);
    return served;
}
