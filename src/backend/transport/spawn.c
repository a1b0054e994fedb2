#include "backend/transport/spawn.h"

#include "base/error.h"
#include "base/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

#define DEFAULT_PATH "/bin:/usr/bin:."
#ifndef POSIX_SPAWN_CLOEXEC_DEFAULT /* macOS's way to close the other descriptors */
#define POSIX_SPAWN_CLOEXEC_DEFAULT 0
#endif
enum { STREAMS = 3, MAX_DESCRIPTORS = 1 << 16 };

typedef struct {
    const Spawn *spawn;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int theirs[STREAMS], ours[STREAMS]; /* 0 for none */
    GPid pid;
} Launch;

static void launch_clear(Launch *self) {
    posix_spawn_file_actions_destroy(&self->actions);
    posix_spawnattr_destroy(&self->attributes);
    for (int stream = 0; stream < STREAMS; stream++) {
        if (self->theirs[stream])
            close(self->theirs[stream]);
        if (self->ours[stream] && !self->pid)
            close(self->ours[stream]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

static void launch_init(Launch *self, const Spawn *spawn) {
    *self = (Launch){.spawn = spawn};
    posix_spawn_file_actions_init(&self->actions);
    posix_spawnattr_init(&self->attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&self->attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&self->attributes, &signals);
    posix_spawnattr_setpgroup(&self->attributes, spawn->group);
    posix_spawnattr_setflags(&self->attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                    POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_CLOEXEC_DEFAULT);
    if (spawn->folder)
        posix_spawn_file_actions_addchdir_np(&self->actions, spawn->folder);
}

static bool connect_streams(Launch *self, int *const *wanted, GError **error) {
    for (int stream = 0; stream < STREAMS; stream++) {
        int ends[2];
        if (!wanted[stream]) {
            posix_spawn_file_actions_addopen(&self->actions, stream, "/dev/null", O_RDWR, 0);
            continue;
        }
        if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
            return false;
        self->theirs[stream] = ends[stream != STDIN_FILENO];
        *wanted[stream] = self->ours[stream] = ends[stream == STDIN_FILENO];
        posix_spawn_file_actions_adddup2(&self->actions, self->theirs[stream], stream);
    }
#ifdef HAVE_SPAWN_CLOSEFROM
    posix_spawn_file_actions_addclosefrom_np(&self->actions, STREAMS);
#elif !POSIX_SPAWN_CLOEXEC_DEFAULT
    for (int other = STREAMS, end = (int)MIN(sysconf(_SC_OPEN_MAX), MAX_DESCRIPTORS); other < end; other++)
        if (fcntl(other, F_GETFD) == 0)
            posix_spawn_file_actions_addclose(&self->actions, other);
#endif
    return true;
}

/* A child can only get its tag by inheriting it, so we wear it for the moment. Gives an errno. */
static int run_file(Launch *self, const char *path, char *const *argv) {
    static pthread_mutex_t wearing = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&wearing);
    ProcessTag own = descendants_wear(self->spawn->tag);
    GPid pid = 0;
    int failure = posix_spawn(&pid, path, &self->actions, &self->attributes, argv, self->spawn->env);
    descendants_wear(own);
    self->pid = failure ? 0 : pid;
    return failure;
}

/* macOS's posix_spawn calls a relative path missing after a change of folder. */
static char *absolute_path(const Spawn *spawn, const char *file) {
    if (g_path_is_absolute(file))
        return g_strdup(file);
    g_autofree char *folder = g_canonicalize_filename(spawn->folder ? spawn->folder : ".", NULL);
    return g_build_filename(folder, file, NULL);
}

/* As a shell does, it takes a file with no "#!" for a script. */
static int run_program(Launch *self, const char *file) {
    g_autofree char *path = absolute_path(self->spawn, file);
    int failure = access(path, X_OK) == 0 ? run_file(self, path, self->spawn->argv) : errno;
    if (failure != ENOEXEC)
        return failure;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/bin/sh", path, NULL);
    g_strv_builder_addv(builder, (const char **)self->spawn->argv + 1);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return run_file(self, argv[0], argv);
}

/* posix_spawnp would search our own PATH. */
static int run_from_path(Launch *self, const char *program) {
    const char *path = g_environ_getenv((char **)self->spawn->env, "PATH");
    g_auto(GStrv) folders = g_strsplit(path ? path : DEFAULT_PATH, ":", -1);
    int failure = ENOENT;
    for (char **folder = folders; *folder && (failure == ENOENT || failure == EACCES); folder++) {
        g_autofree char *file = g_build_filename(**folder ? *folder : ".", program, NULL);
        int result = run_program(self, file);
        failure = result == ENOENT || result == ENOTDIR ? failure : result;
    }
    return failure;
}

GPid spawn_program(const Spawn *spawn, GError **error) {
    if (spawn->folder && !g_file_test(spawn->folder, G_FILE_TEST_IS_DIR))
        return fail(error, SB_ERROR_INVALID, "its working directory, %s, is not a folder", spawn->folder);
    g_auto(Launch) launch;
    launch_init(&launch, spawn);
    if (!connect_streams(&launch, (int *const[]){spawn->input, spawn->output, spawn->errors}, error))
        return 0;
    const char *program = spawn->argv[0];
    int failure = strchr(program, '/') ? run_program(&launch, program) : run_from_path(&launch, program);
    if (failure)
        fail(error, failure == ENOENT ? SB_ERROR_NOT_FOUND : SB_ERROR_UNAVAILABLE, "cannot run %s: %s",
             program, g_strerror(failure));
    return launch.pid;
}
