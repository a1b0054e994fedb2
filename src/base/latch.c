#include "base/latch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool latch_init(Latch *self) {
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    *self = (Latch){ends[0], ends[1]};
    return true;
}

void latch_open(Latch *self) {
    while (write(self->writer, "", 1) < 0 && errno == EINTR)
        continue;
}

void latch_clear(Latch *self) {
    close(self->fd);
    close(self->writer);
}
