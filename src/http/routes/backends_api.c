#include "http/routes/backends_api.h"

#include "auth/audit_actor.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "http/routes/audit.h"
#include "ingest/register.h"
#include "review/review.h"
#include "service/ownership.h"

#include <string.h>

#define MAX_BODY_BYTES (64 << 10)
#define USER_FIELDS "server_id", "transport", "url", "auth_header", "auth_value", "headers", "agents"
#define ADMIN_FIELDS USER_FIELDS, "channel", "user", "shared", "command", "args", "env", "cwd"

enum { AS_HTTP, AS_SSE, AS_STDIO };

/* A request's body, as it is being turned into a RegisterRequest. */
typedef struct {
    Document *document;
    Span body;
    GString *entry;
    char *id, *owner;
    char *auth_value; /* of a change that does not name its header */
    Tier tier;
    bool is_command, has_auth;
} Form;

static void form_clear(Form *self) {
    g_clear_pointer(&self->document, document_free);
    g_string_free(self->entry, TRUE);
    g_free(self->id);
    g_free(self->owner);
    g_free(self->auth_value);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Form, form_clear)

static void copy_members(Form *f, const char *const *keys) {
    for (; *keys; keys++)
        write_span(f->entry, *keys, document_member(f->document, f->body, *keys));
}

static char *required_string(Form *f, const char *key) {
    char *text = document_string(f->document, f->body, key);
    if (text_is_blank(text))
        document_fail(f->document, f->body, "\"%s\" is missing", key);
    return text;
}

static void read_headers(Form *f) {
    g_autofree char *name = document_string(f->document, f->body, "auth_header");
    g_autofree char *value = document_string(f->document, f->body, "auth_value");
    Span headers = document_map(f->document, f->body, "headers");
    const char *auth_header = text_is_blank(name) ? "Authorization" : name;
    bool has_value = !text_is_blank(value);
    if (!text_is_http_token(auth_header))
        document_fail(f->document, f->body, "\"auth_header\" is not a valid header name");
    write_object(f->entry, "headers");
    write_members(f->entry, headers, has_value ? NAMES(auth_header) : NULL);
    write_string(f->entry, auth_header, has_value ? value : NULL);
    write_object_end(f->entry);
    f->has_auth = !g_str_has_suffix(f->entry->str, "{}");
}

static void read_entry(Form *f) {
    int fallback = document_member(f->document, f->body, "command").data ? AS_STDIO : AS_HTTP;
    int transport =
        document_choice(f->document, f->body, "transport", NAMES("http", "sse", "stdio"), fallback);
    f->is_command = transport == AS_STDIO;
    g_autofree char *target = required_string(f, f->is_command ? "command" : "url");
    write_object(f->entry, NULL);
    if (f->is_command) {
        copy_members(f, NAMES("command", "args", "env", "cwd"));
    } else {
        write_string(f->entry, "type", transport == AS_SSE ? "sse" : NULL);
        write_string(f->entry, "url", target);
        read_headers(f);
    }
    copy_members(f, NAMES("agents", "shared"));
    write_object_end(f->entry);
}

static void read_owner(Form *f, const char *user) {
    g_autofree char *channel = document_string(f->document, f->body, "channel");
    g_autofree char *named = user ? g_strdup(user) : document_string(f->document, f->body, "user");
    if (channel && named)
        document_fail(f->document, f->body, "give \"channel\" or \"user\", not both");
    f->tier = named ? TIER_USER : channel ? TIER_CHANNEL : TIER_ORG;
    f->owner = g_strdup(named ? named : channel);
}

static bool open_form(Form *f, const GString *body, const char *user, GError **error) {
    if (body->len > MAX_BODY_BYTES)
        return fail(error, SB_ERROR_LIMIT, "the body is past the limit of %d KB", MAX_BODY_BYTES >> 10);
    f->document = document_parse(NULL, body->str, body->len, error);
    if (!f->document)
        return false;
    f->body = document_root(f->document);
    document_only(f->document, f->body, user ? NAMES(USER_FIELDS) : NAMES(ADMIN_FIELDS));
    return true;
}

static bool check_form(const Form *f, const char *user, const Settings *settings, GError **error) {
    bool asks_for_command = f->is_command || span_is_string(span_get(f->body, "transport"), "stdio") ||
                            span_type(span_get(f->body, "command")) > SPAN_NULL;
    if (asks_for_command && user)
        return fail(error, SB_ERROR_FORBIDDEN, "your own servers must be URLs, not commands");
    if (asks_for_command && !settings->allow_admin_commands)
        return fail(error, SB_ERROR_FORBIDDEN,
                    "commands cannot be registered or changed over HTTP unless the config file sets "
                    "\"switchboard\": {\"allow_admin_commands\": true}");
    return document_check(f->document, error);
}

static bool read_form(Form *f, const GString *body, const char *user, const Settings *settings,
                      GError **error) {
    if (!open_form(f, body, user, error))
        return false;
    f->id = required_string(f, "server_id");
    read_owner(f, user);
    read_entry(f);
    return check_form(f, user, settings, error);
}

/* It may repeat whose the server is and what it is called, as a client that adds and changes alike does. */
static void check_same_server(Form *f, const StatusQuery *query) {
    g_autofree char *name = document_string(f->document, f->body, "server_id");
    f->id = name ? spec_id_for(name) : NULL;
    read_owner(f, NULL);
    if ((f->id && !g_str_equal(f->id, query->id)) ||
        (f->owner && (f->tier != query->tier || g_strcmp0(f->owner, query->owner) != 0)))
        document_fail(f->document, f->body,
                      "a server's name and owner cannot be changed; remove it and add it again");
}

/* Makes `entry` the members of an EntryChange. A command's arguments and variables decide what runs, too. */
static bool read_change(Form *f, const GString *body, const StatusQuery *query, const char *user,
                        const Settings *settings, GError **error) {
    if (!open_form(f, body, user, error))
        return false;
    check_same_server(f, query);
    int transport =
        document_choice(f->document, f->body, "transport", NAMES("http", "sse", "stdio"), AS_STDIO);
    write_object(f->entry, NULL);
    write_string(f->entry, "type", transport == AS_STDIO ? NULL : transport == AS_SSE ? "sse" : "http");
    for (const char *const *key = NAMES("command", "args", "env", "cwd"); *key; key++)
        f->is_command |= document_member(f->document, f->body, *key).data != NULL;
    document_map(f->document, f->body, "env");
    copy_members(f, NAMES("url", "command", "args", "env", "cwd", "agents", "shared"));
    g_autofree char *header = document_string(f->document, f->body, "auth_header");
    f->auth_value = document_string(f->document, f->body, "auth_value");
    if ((header || f->auth_value) && text_is_blank(f->auth_value))
        document_fail(f->document, f->body,
                      "\"auth_value\" is empty; to remove a header, set it to null in \"headers\"");
    if (text_is_blank(header)) {
        write_span(f->entry, "headers", document_map(f->document, f->body, "headers"));
    } else {
        read_headers(f);
        g_clear_pointer(&f->auth_value, g_free);
    }
    write_object_end(f->entry);
    if (!f->auth_value && g_str_equal(f->entry->str, "{}"))
        document_fail(f->document, f->body, "the body names nothing to change");
    return check_form(f, user, settings, error);
}

/* A request that has got this far with no user came by /admin. */
static bool is_operator(const WebRequest *request) {
    return !request->identity.caller.user;
}

static AuditActor actor_of(const WebRequest *request) {
    return is_operator(request) ? audit_admin_of(request) : identity_actor(&request->identity);
}

/* The cause is left out, since it may quote the backend or the request. `id` may be NULL. */
static void refuse_change(WebRequest *request, const char *action, const char *id, const GError *error) {
    const char *outcome = error_is(error, SB_ERROR_FORBIDDEN) ? "refused" : "failed";
    audit_record_repeated(request->service->audit,
                          &(AuditRecord){actor_of(request), action, outcome, .target = id});
    web_fail(request, error);
}

static GPtrArray *find_statuses(const WebRequest *request, const StatusQuery *query) {
    const Identity *identity = &request->identity;
    GPtrArray *found = ingest_statuses(request->service->ingest, query);
    for (guint i = 0; i < found->len; i++) {
        Status *status = found->pdata[i];
        status->concealed = !caller_owns(&identity->caller, identity->token_id, status->spec);
    }
    return found;
}

/* The status of an addition under way, as the replica that makes it wrote it down. */
static void reply_note(WebRequest *request, Span note) {
    bool owns = is_operator(request) || span_is_true(span_get(note, "added_by_user"));
    GString *out = g_string_new("{");
    write_members(out, note, owns ? NULL : NAMES("target", "error", "stderr"));
    write_object_end(out);
    web_reply_take(request, 200, "application/json", out);
}

static void reply_status(WebRequest *request, int code, const Status *status, const GPtrArray *warnings) {
    g_autoptr(GString) out = g_string_new("{");
    status_write(status, out);

    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    /* Findings name other servers' tools, which are the operator's to know of. */
    g_autofree char *quality =
        status->server && web_is_admin(request)
            ? review_report_on(request->service->store, catalog->config, status->spec, NULL)
            : NULL;
    write_span(out, "quality", span_of(quality));
    if (warnings) {
        write_array(out, "warnings");
        for (guint i = 0; i < warnings->len; i++)
            write_string(out, NULL, warnings->pdata[i]);
        write_array_end(out);
    }
    write_object_end(out);
    web_reply_json(request, code, out->str);
}

static void reply_added(WebRequest *request, const ServerSpec *spec, bool by_user, bool finished,
                        const GPtrArray *warnings) {
    g_autofree char *owner = spec->owner && !by_user ? g_uri_escape_string(spec->owner, NULL, FALSE) : NULL;
    g_autofree char *id = g_uri_escape_string(spec->id, NULL, FALSE);
    g_autofree char *location = g_strconcat(by_user ? "/servers/" : "/admin/backends/", id,
                                            owner ? "?" : NULL, tier_name(spec->tier), "=", owner, NULL);
    web_add_header(request, "Location", location);
    StatusQuery query = {.id = spec->id, .one_owner = true, .tier = spec->tier, .owner = spec->owner};
    g_autoptr(GPtrArray) found = find_statuses(request, &query);
    Status starting = {.spec = (ServerSpec *)spec, .state = STATUS_STARTING};
    reply_status(request, finished ? 201 : 202, finished && found->len ? found->pdata[0] : &starting,
                 warnings);
}

bool backends_api_read_owner(WebRequest *request, StatusQuery *query) {
    const char *channel = web_query(request, "channel");
    const char *user = web_query(request, "user");
    if (channel && user) {
        web_refuse(request, 400, "give \"channel\" or \"user\", not both");
        return false;
    }
    *query = (StatusQuery){.one_owner = channel || user,
                           .tier = channel ? TIER_CHANNEL
                                   : user  ? TIER_USER
                                           : TIER_ORG,
                           .owner = channel ? channel : user};
    return true;
}

void backends_api_add(WebRequest *request, const char *user) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    const Settings *settings = &catalog->config->settings;
    g_auto(Form) form = {.entry = g_string_new(NULL)};
    g_autoptr(GError) error = NULL;
    if (!read_form(&form, request->body, user, settings, &error)) {
        refuse_change(request, "backend.add", form.id, error);
        return;
    }
    const char *async = web_query(request, "async");
    /* Nothing that arrives over HTTP is expanded, or it could send the router's variables to a URL. */
    RegisterRequest wanted = {
        .row = {.tier = (RegistrationTier)form.tier,
                .owner = form.owner,
                .id = form.id,
                .entry = form.entry->str,
                .allow_private = !user},
        .check = form.has_auth ? REGISTER_CHECK_LISTING : REGISTER_CHECK_LISTING_OR_SIGN_IN,
        .actor = actor_of(request),
        .by_user = user != NULL,
        .cancel = web_hangup(request),
        .in_background = async && list_has((char **)NAMES("1", "true"), async),
    };
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(ServerSpec) spec = ingest_register(request->service->ingest, &wanted, warnings, &error);
    if (!spec) {
        refuse_change(request, "backend.add", form.id, error);
        return;
    }
    for (guint i = 0; i < warnings->len; i++)
        log_warn("server \"%s\": %s", spec->id, (const char *)warnings->pdata[i]);
    reply_added(request, spec, user != NULL, !wanted.in_background, warnings);
}

void backends_api_list(WebRequest *request, const StatusQuery *query) {
    g_autoptr(GPtrArray) statuses = find_statuses(request, query);
    g_autoptr(GString) out = g_string_new("{");
    statuses_write(statuses, out);
    write_object_end(out);
    web_reply_json(request, 200, out->str);
}

void backends_api_show(WebRequest *request, const StatusQuery *query) {
    g_autoptr(GPtrArray) found = find_statuses(request, query);
    if (!found->len || ((const Status *)found->pdata[0])->state == STATUS_FAILED) {
        g_autofree char *note =
            ingest_pending_status(request->service->ingest, query->tier, query->owner, query->id);
        if (note) {
            reply_note(request, span_of(note));
            return;
        }
        g_ptr_array_unref(found);
        found = find_statuses(request, query);
    }
    if (found->len)
        reply_status(request, 200, found->pdata[0], NULL);
    else
        web_refuse(request, 404, "there is no server \"%s\"", query->id);
}

void backends_api_change(WebRequest *request, const StatusQuery *query) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    const char *user = request->identity.caller.user;
    g_auto(Form) form = {.entry = g_string_new(NULL)};
    g_autoptr(GError) error = NULL;
    if (!read_change(&form, request->body, query, user, &catalog->config->settings, &error)) {
        refuse_change(request, "backend.change", query->id, error);
        return;
    }
    ChangeRequest wanted = {.tier = query->tier,
                            .owner = query->owner,
                            .id = query->id,
                            .change = {span_of(form.entry->str), form.auth_value},
                            .actor = actor_of(request),
                            .by_user = user != NULL,
                            .cancel = web_hangup(request)};
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(ServerSpec) spec = ingest_change(request->service->ingest, &wanted, warnings, &error);
    if (!spec) {
        refuse_change(request, "backend.change", query->id, error);
        return;
    }
    g_autoptr(GPtrArray) found = find_statuses(request, query);
    Status starting = {.spec = spec, .state = STATUS_STARTING};
    reply_status(request, 200, found->len ? found->pdata[0] : &starting, warnings);
}

void backends_api_remove(WebRequest *request, const StatusQuery *query) {
    g_autoptr(GError) error = NULL;
    AuditActor actor = actor_of(request);
    if (!ingest_unregister(request->service->ingest, query->tier, query->owner, query->id, &actor, &error)) {
        refuse_change(request, "backend.remove", query->id, error);
        return;
    }
    g_autoptr(GString) out = g_string_new("{");
    write_string(out, "server_id", query->id);
    write_string(out, "state", "removed");
    write_object_end(out);
    web_reply_json(request, 200, out->str);
}
