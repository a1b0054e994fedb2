#include "service/project.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "config/folders.h"
#include "store/tables/registrations.h"
#include "store/tables/replica_projects.h"

#include <stdlib.h>

static char *resolve_links(const char *folder) {
    g_autofree char *real = realpath(folder, NULL);
    return real ? g_steal_pointer(&real) : g_canonicalize_filename(folder, NULL);
}

/* The file's own link is not followed: Kubernetes and Nix point it somewhere new at each edit. */
static char *stable_path(const char *file) {
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *real = resolve_links(folder);
    g_autofree char *name = g_path_get_basename(file);
    return g_build_filename(real, name, NULL);
}

/* Ours, or a host's such as ~/.claude.json. */
static bool is_users_own(const char *config_file, const char *home) {
    g_autofree char *usual = config_default_path();
    g_autofree char *usual_file = stable_path(usual);
    g_autofree char *dotfiles = g_build_filename(home, ".", NULL);
    return g_str_equal(config_file, usual_file) || g_str_has_prefix(config_file, dotfiles);
}

/* A home folder that is a repository, for its dotfiles, is no project. */
static char *find_repository(const char *folder, const char *home) {
    g_autofree char *marker = g_build_filename(folder, ".git", NULL);
    g_autofree char *parent = g_path_get_dirname(folder);
    if (g_str_equal(folder, home) || g_str_equal(folder, parent))
        return NULL;
    return g_file_test(marker, G_FILE_TEST_EXISTS) ? g_strdup(folder) : find_repository(parent, home);
}

/* Not every project is a repository. Hosts that have no project start us in the home folder, or above it. */
static char *find_project_folder(const char *folder, const char *home) {
    char *repository = find_repository(folder, home);
    return repository || folders_holds_home(folder) ? repository : g_strdup(folder);
}

static bool has_own_servers(const GPtrArray *registrations, const char *folder) {
    for (guint i = 0; i < registrations->len; i++)
        if (g_strcmp0(((const Registration *)registrations->pdata[i])->project, folder) == 0)
            return true;
    return false;
}

/* Not by their definitions, which include the folder that a command runs in: replicas may differ in that. */
static void hash_servers(const Config *config, char hash[HASH_SIZE]) {
    g_autoptr(GString) text = g_string_new("[");
    for (guint i = 0; i < config->servers->len; i++) {
        const ServerSpec *spec = config->servers->pdata[i];
        write_object(text, NULL);
        write_string(text, "id", spec->id);
        write_list(text, "argv", spec->argv);
        write_list(text, "env", spec->env);
        write_string(text, "url", spec->url);
        write_list(text, "headers", spec->headers);
        write_object_end(text);
    }
    hash_text(text->str, hash);
}

bool project_enter(Store *store, const Config *config, bool serves_http, GError **error) {
    g_autoptr(GPtrArray) registrations = registrations_list(store, error);
    if (!registrations)
        return false;
    g_autofree char *usual = config_default_path();
    g_autofree char *file = stable_path(config->path ? config->path : usual);
    g_autofree char *home = resolve_links(g_get_home_dir());
    g_autofree char *current = g_get_current_dir();
    g_autofree char *real = resolve_links(current);
    /* A server's callers come from anywhere, so the repository that it was started in says nothing. */
    g_autofree char *folder = has_own_servers(registrations, current)    ? g_strdup(real)
                              : !serves_http && is_users_own(file, home) ? find_project_folder(real, home)
                                                                         : NULL;
    char project[HASH_SIZE];
    g_autofree char *place = g_strconcat(file, "\n", folder, NULL);
    hash_text(place, project);
    char servers[HASH_SIZE];
    hash_servers(config, servers);

    /* A replica must be able to start on a store that it can only read. */
    g_autoptr(GError) failure = NULL;
    if (!folder && !replica_project_join(store, project, servers, serves_http, &failure))
        log_warn("other replicas may not share this one's records and learning: %s", failure->message);
    log_debug("the project is %s%s%s", file, folder ? " in " : "", folder ? folder : "");
    store_set_project(store, project);
    return true;
}
