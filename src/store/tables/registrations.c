#include "store/tables/registrations.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "store/private.h"
#include "store/tables/retention.h"
#include "store/watch.h"

static const char *const tier_names[] = {
    [REGISTRATION_ORG] = "org", [REGISTRATION_CHANNEL] = "channel", [REGISTRATION_USER] = "user"};

void registration_free(Registration *self) {
    g_free(self->owner);
    g_free(self->id);
    g_free(self->entry);
    g_free(self->folder);
    g_free(self->project);
    g_free(self->definition);
    g_free(self);
}

/* It binds the entry to its tier and its rights, so that editing the row cannot widen them. */
static char *sealing_context(const Registration *self) {
    return g_strdup_printf("registration\n%s\n%d%d\n%s\n%s", tier_names[self->tier], self->expand_variables,
                           self->allow_private, self->id, self->owner ? self->owner : "");
}

static bool is_valid(const Registration *self) {
    const char *texts[] = {self->owner, self->id, self->folder, self->project};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i] && !g_utf8_validate(texts[i], -1, NULL))
            return false;
    return *self->id && (self->tier != REGISTRATION_ORG) == (self->owner && *self->owner);
}

static void record_change(Sql *sql, gint64 number, const char *action, const ChangeNote *note) {
    g_autoptr(GString) details = g_string_new("{");
    g_autofree char *id = NULL;
    {
        g_autoptr(SqlRows) row = sql_query(
            sql,
            "SELECT id, tier, NULLIF(owner, ''), NULLIF(project, '') FROM registrations WHERE number = ?1",
            SQL_INT(number));
        if (!sql_next(row))
            return;
        id = g_strdup(sql_text(row, 0));
        write_string(details, "tier", sql_text(row, 1));
        write_string(details, "owner", sql_text(row, 2));
        write_string(details, "project", sql_text(row, 3));
    }
    write_string(details, "reaches", note ? note->reaches : NULL);
    write_object_end(details);
    audit_log_add(sql, &(AuditRecord){note ? note->actor : (AuditActor){0}, action, .target = id,
                                      .details = details->str});
}

static void claim_definition(Sql *sql, const Registration *r) {
    if (r->definition)
        retention_renew(sql, &(BackendKey){.definition = r->definition, .registration = r->number},
                        r->created_at);
}

bool registration_add(Store *store, Registration *registration, const ChangeNote *note, GError **error) {
    Registration *r = registration;
    if (!is_valid(r)) {
        g_set_error_literal(
            error, STORE_ERROR, STORE_ERROR_INVALID,
            "a backend needs a name, an owner outside the org tier, and names and folders in UTF-8");
        return false;
    }
    g_autofree char *context = sealing_context(r);
    g_autoptr(Sql) sql = store_write(store);
    g_autoptr(GBytes) entry = store_seal(store, context, r->entry);
    r->created_at = g_get_real_time();
    r->number = sql_query_int(sql,
                              "INSERT INTO registrations (tier, owner, id, project, entry, folder,"
                              " expand_variables, allow_private, definition, created_at)"
                              " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
                              " ON CONFLICT DO NOTHING RETURNING number",
                              SQL_TEXT(tier_names[r->tier]), sql_or_empty(r->owner), SQL_TEXT(r->id),
                              sql_or_empty(r->project), sql_bytes(entry), SQL_TEXT(r->folder),
                              SQL_INT(r->expand_variables), SQL_INT(r->allow_private),
                              SQL_TEXT(r->definition), SQL_INT(r->created_at));
    if (!r->number)
        sql_fail(sql, STORE_ERROR_EXISTS, "a backend named '%s' is already registered", r->id);
    claim_definition(sql, r);
    record_change(sql, r->number, "backend.add", note);
    losses_count_originals(sql);
    sql_notify(sql, STORE_TOPIC_REGISTRATIONS);
    return sql_finish(sql, error);
}

bool registration_update(Store *store, Registration *registration, const ChangeNote *note, GError **error) {
    g_autofree char *context = sealing_context(registration);
    g_autoptr(Sql) sql = store_write(store);
    g_autoptr(GBytes) entry = store_seal(store, context, registration->entry);
    gint64 read_at = registration->created_at;
    registration->created_at = MAX(g_get_real_time(), read_at + 1);
    if (!sql_exec(sql,
                  "UPDATE registrations SET entry = ?1, created_at = ?2, definition = ?5"
                  " WHERE number = ?3 AND created_at = ?4",
                  sql_bytes(entry), SQL_INT(registration->created_at), SQL_INT(registration->number),
                  SQL_INT(read_at), SQL_TEXT(registration->definition)))
        sql_fail(sql, STORE_ERROR_NOT_FOUND, "the backend has been changed or removed meanwhile; try again");
    claim_definition(sql, registration);
    record_change(sql, registration->number, "backend.change", note);
    sql_notify(sql, STORE_TOPIC_REGISTRATIONS);
    return sql_finish(sql, error);
}

static char *dup_unless_empty(const char *text) {
    return text && *text ? g_strdup(text) : NULL;
}

static Registration *read_row(Store *store, SqlRows *rows) {
    Registration *self = g_new0(Registration, 1);
    self->number = sql_int(rows, 0);
    for (size_t tier = 0; tier < G_N_ELEMENTS(tier_names); tier++)
        if (g_strcmp0(tier_names[tier], sql_text(rows, 1)) == 0)
            self->tier = (RegistrationTier)tier;
    self->owner = dup_unless_empty(sql_text(rows, 2));
    self->id = g_strdup(sql_text(rows, 3));
    self->project = dup_unless_empty(sql_text(rows, 4));
    self->folder = g_strdup(sql_text(rows, 5));
    self->expand_variables = sql_int(rows, 6);
    self->allow_private = sql_int(rows, 7);
    self->definition = g_strdup(sql_text(rows, 8));
    self->created_at = sql_int(rows, 9);

    g_autofree char *context = sealing_context(self);
    self->entry = store_unseal(store, context, rows, 10);
    if (!self->entry && sql_ok(sql_of_rows(rows))) {
        /* An empty entry fails this backend alone, and leaves it listed so that it can be removed. */
        log_warn("the stored entry of backend '%s' is damaged; remove it and add it again", self->id);
        self->entry = g_strdup("{}");
    }
    return self;
}

GPtrArray *registrations_list(Store *store, GError **error) {
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)registration_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT number, tier, owner, id, project, folder, expand_variables,"
                       " allow_private, definition, created_at, entry"
                       " FROM registrations ORDER BY number");
    while (sql_next(rows))
        g_ptr_array_add(list, read_row(store, rows));
    return sql_finish(sql, error) ? g_steal_pointer(&list) : NULL;
}

bool registration_remove(Store *store, gint64 number, const ChangeNote *note, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    record_change(sql, number, "backend.remove", note);
    if (!sql_exec(sql, "DELETE FROM registrations WHERE number = ?1", SQL_INT(number)))
        sql_fail(sql, STORE_ERROR_NOT_FOUND, "the backend has been removed already");
    retention_release(sql, number);
    losses_count_originals(sql);
    sql_notify(sql, STORE_TOPIC_REGISTRATIONS);
    return sql_finish(sql, error);
}
