#include "backend/transport/descendants.h"

#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>
#include <unistd.h>

/* Far above any limit that a person would set, and below "unlimited". */
ProcessTag descendants_new_tag(void) {
    ProcessTag bits = 0;
    randombytes_buf(&bits, sizeof bits);
    return bits >> 2 | G_GUINT64_CONSTANT(1) << 62;
}

#ifdef __linux__

void descendants_join(ProcessTag self) {
    struct rlimit locks;
    if (getrlimit(RLIMIT_LOCKS, &locks) != 0)
        return;
    locks.rlim_cur = self ? self : locks.rlim_max;
    setrlimit(RLIMIT_LOCKS, &locks);
}

bool descendants_signal(ProcessTag self, GPid group, int number) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) processes = self ? g_dir_open("/proc", 0, &error) : NULL;
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        GPid pid = (GPid)g_ascii_strtoll(name, NULL, 10);
        struct rlimit locks;
        if (pid > 0 && prlimit(pid, RLIMIT_LOCKS, NULL, &locks) == 0 && locks.rlim_cur == self &&
            getpgid(pid) != group)
            kill(pid, number);
    }
    return !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_MFILE);
}

#else

void descendants_join(ProcessTag self G_GNUC_UNUSED) {
}

bool descendants_signal(ProcessTag self G_GNUC_UNUSED, GPid group G_GNUC_UNUSED, int number G_GNUC_UNUSED) {
    return true;
}

#endif
