/* `switchboard mcp add`, `list` and `remove`. */
#include "cli/command.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "cli/backend_table.h"
#include "ingest/register.h"
#include "store/followers.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_WAIT_SECONDS 20
#define ROUTERS_SECONDS 10 /* for running routers to serve an added backend */

typedef struct {
    char *channel, *user;
    GStrv headers, env, agents;
    gboolean shared, project, unchecked, sse;
} Options;

static void options_clear(Options *self) {
    g_free(self->channel);
    g_free(self->user);
    g_strfreev(self->headers);
    g_strfreev(self->env);
    g_strfreev(self->agents);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool read_owner(const Options *options, Registration *row, GError **error) {
    if (options->channel && options->user)
        return fail(error, SB_ERROR_USAGE, "give --channel or --user, not both");
    row->tier = options->channel ? REGISTRATION_CHANNEL
                : options->user  ? REGISTRATION_USER
                                 : REGISTRATION_ORG;
    row->owner = options->channel ? options->channel : options->user;
    if (row->owner && !g_utf8_validate(row->owner, -1, NULL))
        return fail(error, SB_ERROR_USAGE, "the %s's name is not UTF-8 text", tier_name((Tier)row->tier));
    return true;
}

/* JSON would replace the bytes that are not UTF-8, and the backend would get another value. */
static bool check_text(char *const *list, const char *what, GError **error) {
    for (; list && *list; list++)
        if (!g_utf8_validate(*list, -1, NULL))
            return fail(error, SB_ERROR_USAGE, "%s is not UTF-8 text", what);
    return true;
}

/* An error does not quote the pair, which may be a secret. */
static bool write_pairs(GString *out, const char *key, char *const *pairs, char separator, const char *usage,
                        GError **error) {
    if (!pairs)
        return true;
    write_object(out, key);
    for (; *pairs; pairs++) {
        const char *split = strchr(*pairs, separator);
        if (!split || split == *pairs || !g_utf8_validate(*pairs, -1, NULL))
            return fail(error, SB_ERROR_USAGE, "expected %s", usage);
        g_autofree char *name = g_strndup(*pairs, split - *pairs);
        write_string(out, name, split + 1);
    }
    write_object_end(out);
    return true;
}

static void write_agents(GString *out, char *const *agents) {
    write_array(out, "agents");
    for (; *agents; agents++) {
        g_auto(GStrv) names = g_strsplit(*agents, ",", -1);
        for (size_t i = 0; names[i]; i++)
            if (*g_strstrip(names[i]))
                write_string(out, NULL, names[i]);
    }
    write_array_end(out);
}

static bool write_command(GString *out, GStrv command, const Options *options, GError **error) {
    if (options->headers || options->sse)
        return fail(error, SB_ERROR_USAGE, "--header and --sse are for a URL; a command takes --env");
    write_string(out, "command", command[0]);
    write_list(out, "args", command + 1);
    return check_text(command, "the command", error) &&
           write_pairs(out, "env", options->env, '=', "--env NAME=VALUE", error);
}

static bool write_url(GString *out, const char *url, const Options *options, GError **error) {
    if (options->env)
        return fail(error, SB_ERROR_USAGE, "--env is for a command; a URL takes --header");
    if (!strstr(url, "://") && !strstr(url, "${"))
        return fail(error, SB_ERROR_USAGE, "expected an http:// or https:// URL; put `--` before a command");
    write_string(out, "type", options->sse ? "sse" : NULL);
    write_string(out, "url", url);
    return write_pairs(out, "headers", options->headers, ':', "--header 'Name: value'", error);
}

/* The entry that a host's config would hold. */
static char *make_entry(const Invocation *invocation, const Options *options, GError **error) {
    const char *url = invocation->args[1];
    bool has_command = invocation->rest && invocation->rest[0];
    if (has_command == (url != NULL)) {
        fail(error, SB_ERROR_USAGE, "give either a URL, or `--` and a command");
        return NULL;
    }
    g_autoptr(GString) entry = g_string_new("{");
    if (!(url ? write_url(entry, url, options, error)
              : write_command(entry, invocation->rest, options, error)))
        return NULL;
    if (options->agents)
        write_agents(entry, options->agents);
    if (options->shared)
        write_bool(entry, "shared", true);
    write_object_end(entry);
    return g_strdup(entry->str);
}

static void report_added(Service *service, const Invocation *invocation, const ServerSpec *spec,
                         const GPtrArray *warnings) {
    StatusQuery query = {.id = spec->id, .one_owner = true, .tier = spec->tier, .owner = spec->owner};
    g_autoptr(GPtrArray) statuses = ingest_statuses(service->ingest, &query);
    for (guint i = 0; i < warnings->len; i++)
        log_warn("server \"%s\": %s", spec->id, (const char *)warnings->pdata[i]);
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        if (status->spec->registration != spec->registration)
            continue;
        if (invocation->json) {
            g_autoptr(GString) out = g_string_new("{");
            status_write(status, out);
            printf("%s}\n", out->str);
        } else if (status->state == STATUS_SIGN_IN) {
            printf("Added %s. It needs a sign-in: run `switchboard mcp login %s`.\n", spec->id, spec->id);
        } else if (status->server && status->server->listing) {
            size_t count = status_tool_count(status);
            printf("Added %s, with %zu tool%s.\n", spec->id, count, count == 1 ? "" : "s");
        } else {
            printf("Added %s.\n", spec->id);
        }
    }
}

static bool run_add(Invocation *invocation, GError **error) {
    g_auto(Options) o = {0};
    const GOptionEntry entries[] = {
        {"header", 'H', 0, G_OPTION_ARG_FILENAME_ARRAY, &o.headers, "Send a header; may be repeated",
         "'NAME: VALUE'"},
        {"env", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &o.env,
         "Set a variable for the command; may be repeated", "NAME=VALUE"},
        {"agents", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o.agents, "The presets that receive it", "A,B"},
        {"channel", 0, 0, G_OPTION_ARG_FILENAME, &o.channel, "Add it for one channel", "CHANNEL"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &o.user, "Add it for one user", "USER"},
        {"project", 0, 0, G_OPTION_ARG_NONE, &o.project, "Serve it only in the current folder", NULL},
        {"shared", 0, 0, G_OPTION_ARG_NONE, &o.shared, "All users share one process, or one sign-in", NULL},
        {"sse", 0, 0, G_OPTION_ARG_NONE, &o.sse, "The URL speaks the older HTTP+SSE transport", NULL},
        {"no-check", 0, 0, G_OPTION_ARG_NONE, &o.unchecked, "Add it without listing its tools first", NULL},
        G_OPTION_ENTRY_NULL,
    };
    RegisterRequest wanted = {0};
    if (!invocation_parse(invocation, entries, 1, 2, error) || !read_owner(&o, &wanted.row, error))
        return false;
    g_autofree char *entry = make_entry(invocation, &o, error);
    g_autoptr(Service) service = entry ? backend_table_open_service(invocation, error) : NULL;
    if (!service)
        return false;
    g_autofree char *folder = g_get_current_dir();
    wanted.check = o.unchecked ? REGISTER_CHECK_NONE : REGISTER_CHECK_LISTING_OR_SIGN_IN;
    wanted.row.id = invocation->args[0];
    wanted.row.entry = entry;
    wanted.row.folder = folder;
    wanted.row.project = o.project ? folder : NULL;
    wanted.row.expand_variables = wanted.row.allow_private = true;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(ServerSpec) spec = ingest_register(service->ingest, &wanted, warnings, error);
    if (!spec)
        return false;
    ingest_load(service->ingest, spec);
    report_added(service, invocation, spec, warnings);
    if (!followers_await(service->store, spec->registration, deadline_in(ROUTERS_SECONDS)))
        log_info("a running router is still taking it in");
    return true;
}

/* The folder need not exist any more. */
static bool remove_from_project(Store *store, const Registration *owner, const char *folder, const char *id,
                                GError **error) {
    g_autofree char *project = g_canonicalize_filename(folder, NULL);
    g_autoptr(GPtrArray) rows = registrations_list(store, error);
    if (!rows)
        return false;
    for (guint i = 0; i < rows->len; i++) {
        const Registration *row = rows->pdata[i];
        if (row->tier == owner->tier && g_strcmp0(row->owner, owner->owner) == 0 &&
            g_str_equal(row->id, id) &&
            (g_strcmp0(row->project, project) == 0 || g_strcmp0(row->project, folder) == 0))
            return registration_remove(store, row->number, NULL, error);
    }
    return fail(error, SB_ERROR_NOT_FOUND, "no server \"%s\" is registered for %s", id, project);
}

static bool run_remove(Invocation *invocation, GError **error) {
    g_auto(Options) o = {0};
    g_autofree char *folder = NULL;
    const GOptionEntry entries[] = {
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &folder, "It is served only in this project folder", "FOLDER"},
        {"channel", 0, 0, G_OPTION_ARG_FILENAME, &o.channel, "It is this channel's", "CHANNEL"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &o.user, "It is this user's", "USER"},
        G_OPTION_ENTRY_NULL,
    };
    Registration row = {0};
    if (!invocation_parse(invocation, entries, 1, ANY_NUMBER, error) || !read_owner(&o, &row, error))
        return false;
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    if (!service)
        return false;
    bool all = true;
    for (GStrv name = invocation->args; *name; name++) {
        g_autoptr(GError) cause = NULL;
        g_autofree char *id = spec_id_for(*name);
        if (folder ? remove_from_project(service->store, &row, folder, id, &cause)
                   : ingest_unregister(service->ingest, (Tier)row.tier, row.owner, *name, NULL, &cause))
            printf("Removed %s.\n", id);
        else
            log_error("%s", cause->message);
        all &= !cause;
    }
    return all;
}

static bool run_list(Invocation *invocation, GError **error) {
    g_autofree char *user = NULL;
    gboolean refresh = FALSE;
    double wait = DEFAULT_WAIT_SECONDS;
    const GOptionEntry entries[] = {
        {"refresh", 0, 0, G_OPTION_ARG_NONE, &refresh,
         "List every backend again, starting those that are stopped", NULL},
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &wait,
         "How long to wait for backends that are starting (default 20)", "SECONDS"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, "Show what this user's own sign-ins give", "USER"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 0, 0, error))
        return false;
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    g_autoptr(GPtrArray) statuses =
        service ? backend_table_gather(service, user, refresh, wait, error) : NULL;
    if (!statuses)
        return false;
    if (!invocation->json) {
        backend_table_print(statuses);
        return true;
    }
    g_autoptr(GString) out = g_string_new("{");
    statuses_write(statuses, out);
    printf("%s}\n", out->str);
    return true;
}

const Command mcp_commands[] = {
    {"mcp add", "NAME URL | NAME -- COMMAND...", "Register a backend, once it has listed its tools", run_add,
     true},
    {"mcp list", "", "Show each backend's state, tools and last error", run_list, true},
    {"mcp remove", "NAME...", "Remove registered backends, with all that is stored for them", run_remove,
     false},
    {0},
};
