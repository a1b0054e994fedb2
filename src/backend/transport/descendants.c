#include "backend/transport/descendants.h"

#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Far above any limit that a person would set, and below "unlimited". */
ProcessTag descendants_new_tag(void) {
    ProcessTag bits = 0;
    randombytes_buf(&bits, sizeof bits);
    return bits >> 2 | G_GUINT64_CONSTANT(1) << 62;
}

#ifdef HAVE_PROC

const char descendants_shell_members[] =
    "grep -ls \"^Max file locks  *$1 \" /proc/[0-9]*/limits | cut -d/ -f3";

GStrv descendants_mark(ProcessTag self G_GNUC_UNUSED, GStrv env) {
    return env;
}

ProcessTag descendants_wear(ProcessTag self) {
    struct rlimit locks;
    if (getrlimit(RLIMIT_LOCKS, &locks) != 0)
        return NO_PROCESS_TAG;
    setrlimit(RLIMIT_LOCKS, &(struct rlimit){self ? self : locks.rlim_max, locks.rlim_max});
    return locks.rlim_cur;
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

/* The brackets keep the search from finding itself. */
const char descendants_shell_members[] =
    "ps axeww -o pid= -o command= | awk \"/SWITCHBOARD_TAG[=]$1/\"' {print $1}'";

GStrv descendants_mark(ProcessTag self, GStrv env) {
    g_autofree char *tag = g_strdup_printf("%" G_GUINT64_FORMAT, self);
    return self ? g_environ_setenv(env, "SWITCHBOARD_TAG", tag, TRUE) : env;
}

ProcessTag descendants_wear(ProcessTag self G_GNUC_UNUSED) {
    return NO_PROCESS_TAG;
}

bool descendants_signal(ProcessTag self, GPid group, int number) {
    if (!self)
        return true;
    g_autofree char *tag = g_strdup_printf("%" G_GUINT64_FORMAT, self);
    const char *argv[] = {"/bin/sh", "-c", descendants_shell_members, "switchboard", tag, NULL};
    const char *env[] = {"PATH=/usr/bin:/bin", NULL};
    g_autofree char *members = NULL;
    if (!g_spawn_sync("/", (char **)argv, (char **)env, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &members,
                      NULL, NULL, NULL))
        return false;
    char *rest = members;
    for (GPid pid; (pid = (GPid)strtol(rest, &rest, 10)) > 0;)
        if (getpgid(pid) != group)
            kill(pid, number);
    return true;
}

#endif
