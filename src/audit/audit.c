#include "audit/audit.h"

#include "audit/config_changes.h"
#include "audit/repeats.h"
#include "base/batch_queue.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "config/secrets.h"
#include "store/audit_journal.h"

#define TICK_SECONDS 0.5
#define EXPIRY_SECONDS 60
#define QUIET_SECONDS 60 /* between two warnings */
#define LAST_TURN_SECONDS 4
#define CLOSE_SECONDS (LAST_TURN_SECONDS + 1)
enum { TURN_WAIT_MS = 150, DIRECT_WAIT_MS = 2000 };
enum { MAX_ARGUMENT_BYTES = 8 << 10, MAX_ARGUMENTS_BYTES = 32 << 10 };

struct Audit {
    Store *store;
    AuditJournal *journal;
    Repeats *repeats;
    bool by_default;
    char *id_prefix; /* ids that count up are the cheapest to index */
    atomic_uint_fast64_t calls;
    atomic_bool on, keeps_arguments, held_up;
    _Atomic gint64 retention;
    _Atomic Deadline next_warning, next_expiry;

    /* Of the thread that configures. */
    Config *config;     /* as last recorded; or NULL */
    BatchQueue *ticker; /* it is given no items, since the journal holds them; NULL until auditing is on */
};

static void warn_now_and_then(Audit *self, const char *what, const GError *cause) {
    if (!deadline_passed(atomic_load(&self->next_warning)))
        return;
    atomic_store(&self->next_warning, deadline_in(QUIET_SECONDS));
    log_warn("%s: %s", what, cause->message);
}

/* A replica may have no state folder that it can write. */
static bool keep(Audit *self, const AuditRecord *record) {
    g_autoptr(GString) line = g_string_sized_new(512);
    audit_line_write(line, record, store_project(self->store));
    g_autoptr(GError) error = NULL;
    if (audit_journal_append(self->journal, line, &error))
        return true;
    warn_now_and_then(self, "calls wait for their audit records to be stored, and fail if they cannot be",
                      error);
    g_autoptr(Sql) sql = store_write_within(self->store, DIRECT_WAIT_MS);
    audit_log_add_lines(sql, line->str, line->len);
    return sql_finish(sql, NULL);
}

static void keep_summary(const AuditRecord *record, void *self) {
    keep(self, record);
}

static void expire(Audit *self) {
    g_autoptr(Sql) sql = store_write_within(self->store, TURN_WAIT_MS);
    bool whole =
        audit_log_expire(sql, store_project(self->store), atomic_load(&self->retention), g_get_real_time());
    bool more = sql_finish(sql, NULL) && !whole;
    atomic_store(&self->next_expiry, deadline_in(more ? 0 : EXPIRY_SECONDS));
}

/* A replica's state folder may end with it, so other writers are waited out. An outage is not. */
static void deliver_last(Audit *self) {
    Deadline deadline = deadline_in(LAST_TURN_SECONDS);
    g_autoptr(GError) error = NULL;
    do
        g_clear_error(&error);
    while (!audit_journals_deliver(self->store, JOURNALS_RELEASED, TURN_WAIT_MS, &error) &&
           g_error_matches(error, STORE_ERROR, STORE_ERROR_BUSY) && !deadline_passed(deadline));
    if (error)
        log_warn("audit records are left in the state folder, for the next process that uses it: %s",
                 error->message);
}

static Delivery tick(const QueueBatch *batch, void *data, GError **unused G_GNUC_UNUSED) {
    Audit *self = data;
    bool was_held_up = atomic_load(&self->held_up);
    repeats_settle(self->repeats, batch->last ? NO_DEADLINE : deadline_in(0), keep_summary, self);
    if (was_held_up)
        audit_journal_sync(self->journal);
    if (!was_held_up || batch->last)
        audit_journal_release(self->journal);
    if (batch->last) {
        deliver_last(self);
        return BATCH_DELIVERED;
    }
    /* Ahead of the records: on a full disk, it is what makes room. */
    if (atomic_load(&self->on) && deadline_passed(atomic_load(&self->next_expiry)))
        expire(self);
    g_autoptr(GError) error = NULL;
    audit_journals_deliver(self->store, JOURNALS_RELEASED, TURN_WAIT_MS, &error);
    atomic_store(&self->held_up, error != NULL);
    if (error && was_held_up)
        warn_now_and_then(self, "audit records are waiting in the state folder", error);
    return BATCH_DELIVERED;
}

static bool is_wanted(const Audit *self, const Settings *settings) {
    return settings->audit == UNSTATED ? self->by_default : settings->audit == STATED_YES;
}

static void adopt_settings(Audit *self, const Settings *settings) {
    gint64 retention = (gint64)(settings->audit_retention_days * (double)G_TIME_SPAN_DAY);
    if (atomic_exchange(&self->retention, retention) != retention)
        atomic_store(&self->next_expiry, 0);
    atomic_store(&self->keeps_arguments, settings->audit_arguments);
    atomic_store(&self->on, is_wanted(self, settings));
    if (self->ticker || !is_wanted(self, settings))
        return;
    g_autoptr(GError) error = NULL;
    self->ticker = batch_queue_new(&(Sink){"audit records", TICK_SECONDS, 0, NULL, tick, self}, &error);
    if (!self->ticker)
        log_warn("audit records will wait in the state folder until they are read: %s", error->message);
}

Audit *audit_new(Store *store, const Config *config, bool by_default) {
    Audit *self = g_new(Audit, 1);
    *self = (Audit){.store = store,
                    .journal = audit_journal_new(store),
                    .repeats = repeats_new(),
                    .by_default = by_default,
                    .id_prefix = random_token(9)};
    adopt_settings(self, &config->settings);
    return self;
}

bool audit_close(Audit *self) {
    if (self->ticker && !batch_queue_finish(self->ticker, deadline_in(CLOSE_SECONDS)))
        return false;
    repeats_free(self->repeats);
    audit_journal_free(self->journal);
    g_clear_pointer(&self->config, config_unref);
    g_free(self->id_prefix);
    g_free(self);
    return true;
}

void audit_config_loaded(Audit *self, const Config *config) {
    bool was_on = atomic_load(&self->on);
    adopt_settings(self, &config->settings);
    g_autoptr(Config) before = g_steal_pointer(&self->config);
    self->config = config_ref(config);
    bool on = atomic_load(&self->on);
    if (was_on || on) /* the edit that turns it off is recorded too */
        config_changes_visit(before, config, on, keep_summary, self);
}

bool audit_record(Audit *self, const AuditRecord *record) {
    return !atomic_load(&self->on) || keep(self, record);
}

void audit_record_repeated(Audit *self, const AuditRecord *record) {
    if (atomic_load(&self->on) && !repeats_count(self->repeats, record))
        keep(self, record);
}

/* A large one is left out whole, since a cut could hide from the masking that it holds a secret. */
static char *bound_arguments(Span arguments) {
    GString *out = g_string_new("{");
    gint64 left_out = 0;
    for (SpanIter it = span_iter(arguments); it.in_object && span_next(&it);) {
        g_autofree char *name = it.key.size < MAX_ARGUMENT_BYTES ? span_string(it.key) : NULL;
        g_autofree char *size = g_strdup_printf("[%zu bytes]", it.value.size);
        if (!name || out->len > MAX_ARGUMENTS_BYTES)
            left_out++;
        else if (it.value.size > MAX_ARGUMENT_BYTES)
            write_string(out, name, size);
        else
            write_span(out, name, it.value);
    }
    if (left_out)
        write_int(out, "[left out]", left_out);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

void audit_call_arguments(Audit *self, AuditedCall *call, const ServerSpec *spec, Span arguments) {
    if (!arguments.data || call->arguments || !atomic_load(&self->on) || !atomic_load(&self->keeps_arguments))
        return;
    g_autofree char *bounded = bound_arguments(arguments);
    call->record.arguments = call->arguments = secrets_mask_arguments(spec, span_of(bounded));
}

static void name_call(Audit *self, AuditedCall *call) {
    g_snprintf(call->id, sizeof call->id, "%s-%010" G_GINT64_MODIFIER "x", self->id_prefix,
               (guint64)atomic_fetch_add(&self->calls, 1));
    call->record.id = call->id;
    call->record.at = g_get_real_time();
}

bool audit_call_start(Audit *self, AuditedCall *call) {
    if (!atomic_load(&self->on))
        return true;
    name_call(self, call);
    call->began = g_get_monotonic_time();
    call->record.outcome = AUDIT_STARTED;
    return keep(self, &call->record);
}

void audit_call_end(Audit *self, AuditedCall *call, const char *outcome, const char *reason) {
    if (call->began || atomic_load(&self->on)) {
        if (call->began)
            call->record.micros = g_get_monotonic_time() - call->began;
        else
            name_call(self, call);
        call->record.outcome = outcome;
        call->record.reason = reason;
        keep(self, &call->record);
    }
    g_free(call->arguments);
    *call = (AuditedCall){0};
}

bool audit_is_held_up(Audit *self) {
    return atomic_load(&self->held_up);
}
