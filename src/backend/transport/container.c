#include "backend/transport/container.h"

#include "backend/transport/spawn.h"
#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENGINE_SECONDS 5
#define ENGINES NAMES("docker", "podman", "nerdctl")

static bool names_program(const char *word, const char *const *programs) {
    g_autofree char *name = g_path_get_basename(word);
    return g_strv_contains(programs, name);
}

/* How many words come before the subcommand, as in `sudo docker --context far`; 0 if it calls no engine. */
static size_t engine_length(char *const *argv) {
    size_t i = 0;
    if (names_program(argv[0], NAMES("sudo", "doas", "env", "timeout", "nice", "nohup", "stdbuf")))
        while (argv[i + 1] && !names_program(argv[i], ENGINES))
            i++;
    if (!names_program(argv[i++], ENGINES))
        return 0;
    while (argv[i] && *argv[i] == '-') {
        const char *next = argv[i + 1];
        bool has_value = !strchr(argv[i], '=') && next && *next != '-' &&
                         !g_strv_contains(NAMES("run", "container", "compose"), next);
        i += 1 + has_value;
    }
    return i;
}

/* Gives the words that call the engine, and labels `*argv`. NULL if it runs no container. */
static GStrv label_command(GStrv *argv, const char *label) {
    GStrv words = *argv;
    size_t length = engine_length(words);
    size_t run = length + (g_strcmp0(words[length], "container") == 0);
    if (g_strcmp0(words[length], "compose") == 0)
        while (words[run] && !g_str_equal(words[run], "run"))
            run++;
    if (!length || g_strcmp0(words[run], "run") != 0)
        return NULL;
    g_autoptr(GStrvBuilder) engine = g_strv_builder_new();
    g_autoptr(GStrvBuilder) labelled = g_strv_builder_new();
    for (size_t i = 0; words[i]; i++) {
        if (i < length)
            g_strv_builder_add(engine, words[i]);
        g_strv_builder_add(labelled, words[i]);
        if (i == run)
            g_strv_builder_add_many(labelled, "--label", label, NULL);
    }
    g_strfreev(words);
    *argv = g_strv_builder_end(labelled);
    return g_strv_builder_end(engine);
}

/* The same for `op run -- docker run ...` and other programs that hand a command its secrets. They may ask
 * the person each time, so the engine is later called without them. */
static GStrv label_wrapped(GStrv *argv, const char *label) {
    size_t start = 1;
    while ((*argv)[start] && !g_str_equal((*argv)[start - 1], "--"))
        start++;
    bool is_elsewhere = names_program((*argv)[0], NAMES("ssh", "kubectl", "wsl", "wsl.exe"));
    g_auto(GStrv) inner = (*argv)[start] && !is_elsewhere ? g_strdupv(*argv + start) : NULL;
    GStrv engine = inner ? label_command(&inner, label) : NULL;
    if (!engine)
        return NULL;
    g_autoptr(GStrvBuilder) whole = g_strv_builder_new();
    for (size_t i = 0; i < start; i++)
        g_strv_builder_add(whole, (*argv)[i]);
    g_strv_builder_addv(whole, (const char **)inner);
    g_strfreev(*argv);
    *argv = g_strv_builder_end(whole);
    return engine;
}

/* The same for `sh -c "... docker run ..."`. A label needs no quoting, so it is safe anywhere in a script. */
static GStrv label_script(GStrv argv, const char *label) {
    if (!names_program(argv[0], NAMES("sh", "bash", "zsh", "dash")))
        return NULL;
    g_autoptr(GRegex) pattern = g_regex_new(
        "(?<![^\\s;&|(])((?:/[\\w./-]*/)?(?:docker|podman|nerdctl))\\s+(?:container\\s+)?run(?=\\s)", 0, 0,
        NULL);
    for (size_t i = 1; argv[i]; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        int end = 0;
        if (!g_regex_match(pattern, argv[i], 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
            continue;
        GStrv engine = g_new0(char *, 2);
        engine[0] = g_match_info_fetch(match, 1);
        g_autofree char *script = argv[i];
        argv[i] = g_strdup_printf("%.*s --label %s%s", end, script, label, script + end);
        return engine;
    }
    return NULL;
}

GStrv container_watch(Container *self, char *const *argv, GStrv env, const char *folder, GError **error) {
    /* We write a line once the command has had its time to end. Without one we have died, and it has not. */
    static const char script[] =
        "trap '' HUP INT TERM; read -r _ || PATH=/usr/bin:/bin sleep 1; "
        "for id in $(\"$@\" ps -q --filter \"label=$0\"); do \"$@\" kill \"$id\" >&2; done & wait";
    *self = (Container){0};
    g_autofree char *tag = random_token(12);
    g_autofree char *label = g_strconcat("switchboard.backend=", tag, NULL);
    g_auto(GStrv) command = g_strdupv((GStrv)argv);
    g_auto(GStrv) engine = label_command(&command, label);
    if (!engine)
        engine = label_wrapped(&command, label);
    if (!engine && !(engine = label_script(command, label)))
        return g_steal_pointer(&command);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/bin/sh", "-c", script, label, NULL);
    g_strv_builder_addv(builder, (const char **)engine);
    g_auto(GStrv) watcher = g_strv_builder_end(builder);
    self->watcher = spawn_program(
        &(Spawn){watcher, env, folder, .input = &self->lifeline, .output = &self->output}, error);
    return self->watcher ? g_steal_pointer(&command) : NULL;
}

void container_end(Container *self) {
    if (!self->watcher)
        return;
    while (write(self->lifeline, "\n", 1) < 0 && errno == EINTR)
        continue;
    close(self->lifeline);
    /* Its output ends when it does. A slow engine must not hold us up, so a subshell goes on without it. */
    poll(&(struct pollfd){self->output, POLLIN, 0}, 1, ENGINE_SECONDS * 1000);
    kill(self->watcher, SIGKILL);
    while (waitpid(self->watcher, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(self->output);
}
