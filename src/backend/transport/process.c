#include "backend/transport/process.h"

#include "backend/transport/spawn.h"
#include "base/backoff.h"
#include "base/cancel.h"

#include <errno.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define GRACE_SECONDS 0.6 /* twice: hosts give us two seconds in all */
#define DEPTH_VARIABLE "SWITCHBOARD_DEPTH"
#define MAX_DEPTH 3

static atomic_int running;

/* All that a backend gets of our environment. docs/configuration.md lists them. */
static const char *const inherited[] = {
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "XDG_*",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
    "SSH_AUTH_SOCK",
};

static GStrv environment_for(const ServerSpec *spec, gint64 depth) {
    GStrv env = g_strdupv(spec->env);
    g_auto(GStrv) names = g_listenv();
    for (size_t i = 0; names[i]; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(inherited); j++)
            if (g_pattern_match_simple(inherited[j], names[i]))
                env = g_environ_setenv(env, names[i], g_getenv(names[i]), FALSE);
    g_autofree char *deeper = g_strdup_printf("%" G_GINT64_FORMAT, depth + 1);
    return g_environ_setenv(env, DEPTH_VARIABLE, deeper, TRUE);
}

/* It has no tag, so that it finishes its work even if we are another Switchboard's backend. */
static bool start_leader(Process *self, GError **error) {
    g_autofree char *script = g_strdup_printf("trap '' TERM HUP INT; read -r _; kill -TERM 0; sleep 1; "
                                              "kill -KILL ${1:+$(%s)} 0",
                                              descendants_shell_members);
    g_autofree char *tag = self->tag ? g_strdup_printf("%" G_GUINT64_FORMAT, self->tag) : NULL;
    const char *argv[] = {"/bin/sh", "-c", script, "switchboard-supervisor", tag, NULL};
    const char *env[] = {"PATH=/usr/bin:/bin", NULL};
    self->leader = spawn_program(&(Spawn){(char **)argv, (char **)env, "/", .input = &self->lifeline}, error);
    return self->leader;
}

static void reap(GPid pid) {
    while (pid && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* The group is killed after the others, since its leader finishes this for us if we are killed midway, or
 * have no descriptor left to find them with. The leader is reaped last, so the group's number cannot have
 * passed to strangers. */
static void kill_group(Process *self) {
    if (descendants_signal(self->tag, self->leader, SIGKILL))
        killpg(self->leader, SIGKILL);
    close(self->lifeline);
    if (self->pid)
        kill(self->pid, SIGKILL); /* it may have left the group */
    reap(self->pid);
    reap(self->leader);
    container_end(&self->container);
}

static bool explain_failure(const ServerSpec *spec, GStrv env, const GError *cause, GError **error) {
    const char *program = spec->argv[0];
    const char *path = g_environ_getenv(env, "PATH");
    if (error_is(cause, SB_ERROR_NOT_FOUND) && strchr(program, ' '))
        return fail(error, SB_ERROR_UNAVAILABLE,
                    "its \"command\" (%.*s ...) was not found; it must be the program alone, with the rest "
                    "in \"args\"",
                    (int)strcspn(program, " "), program);
    if (error_is(cause, SB_ERROR_NOT_FOUND) && !strchr(program, '/'))
        return fail(error, SB_ERROR_UNAVAILABLE, "command '%s' was not found in PATH=%s", program,
                    path ? path : "");
    return fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
}

bool process_start(Process *self, const ServerSpec *spec, GError **error) {
    *self = (Process){.tag = spec->keep_daemons ? NO_PROCESS_TAG : descendants_new_tag()};
    gint64 depth = g_getenv(DEPTH_VARIABLE) ? g_ascii_strtoll(g_getenv(DEPTH_VARIABLE), NULL, 10) : 0;
    if (depth >= MAX_DEPTH)
        return fail(error, SB_ERROR_UNAVAILABLE, "Switchboard is its own backend, %d levels deep", MAX_DEPTH);
    g_auto(GStrv) env = descendants_mark(self->tag, environment_for(spec, depth));
    g_autoptr(GError) cause = NULL;
    if (!start_leader(self, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "cannot start a supervisor: %s", cause->message);
    g_auto(GStrv) argv = spec->keep_daemons
                             ? g_strdupv(spec->argv)
                             : container_watch(&self->container, spec->argv, env, spec->folder, &cause);
    Spawn spawn = {argv,      env,          spec->folder,  self->leader,
                   self->tag, &self->input, &self->output, &self->errors};
    if (!argv || !(self->pid = spawn_program(&spawn, &cause))) {
        kill_group(self);
        return explain_failure(spec, env, cause, error);
    }
    running++;
    g_unix_set_fd_nonblocking(self->input, TRUE, NULL);
    g_unix_set_fd_nonblocking(self->output, TRUE, NULL);
    g_unix_set_fd_nonblocking(self->errors, TRUE, NULL);
    return true;
}

bool process_ended(Process *self, Deadline deadline) {
    for (guint polls = 0; self->pid; polls++) {
        if (waitpid(self->pid, &self->status, WNOHANG) != 0)
            self->pid = 0;
        else if (deadline_passed(deadline))
            break;
        else
            cancel_sleep(NULL, deadline_in(backoff_seconds((Backoff){0.001, 0.02}, polls)));
    }
    return !self->pid;
}

char *process_describe_end(const Process *self) {
    if (WIFSIGNALED(self->status))
        return g_strdup_printf("was killed by signal %d", WTERMSIG(self->status));
    return g_strdup_printf("exited with status %d", WEXITSTATUS(self->status));
}

/* Waits for the process to end, discarding what it writes so that a full pipe does not hold it up. With
 * `and_heirs`, also for the grandchildren that share its pipes: the real server, if it is a launcher. */
static void await_end(Process *self, bool and_heirs) {
    Deadline deadline = deadline_in(GRACE_SECONDS);
    struct pollfd pipes[] = {{self->output, POLLIN, 0}, {self->errors, POLLIN, 0}};
    while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) && !deadline_passed(deadline) &&
           (and_heirs || !process_ended(self, 0))) {
        char discarded[16384];
        if (poll(pipes, G_N_ELEMENTS(pipes), 20) <= 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++)
            if (pipes[i].revents && read(pipes[i].fd, discarded, sizeof discarded) == 0)
                pipes[i].fd = -1;
    }
    process_ended(self, deadline);
}

void process_stop(Process *self) {
    close(self->input);
    await_end(self, false);
    descendants_signal(self->tag, self->leader, SIGTERM);
    killpg(self->leader, SIGTERM);
    await_end(self, true);
    g_usleep(20000); /* a moment for the other grandchildren, which cannot be waited for */
    kill_group(self);
    close(self->output);
    close(self->errors);
    running--;
}

int process_count(void) {
    return running;
}
