/* The audit log's table and journal, on both engines. */
#include "audit/repeats.h"
#include "store/audit_journal.h"
#include "store/backup.h"
#include "store/tables/tokens.h"
#include "store/tables/users.h"
#include "support/store_rows.h"

#define DAY G_TIME_SPAN_DAY

static void add(Store *store, AuditRecord record) {
    g_autoptr(Sql) sql = store_write(store);
    audit_log_add(sql, &record);
    ASSERT_OK(sql_finish(sql, &error));
}

/* One member of each record that the query finds, through pages of two. */
static char *read_all(Store *store, AuditQuery query, const char *member) {
    GString *all = g_string_new(NULL);
    query.limit = 2;
    for (bool more = true; more;) {
        g_auto(AuditPage) page = {0};
        ASSERT_OK(audit_log_read(store, &query, &page, &error));
        for (guint i = 0; i < page.records->len; i++) {
            Span value = span_get(span_of(page.records->pdata[i]), member);
            g_autofree char *text = span_type(value) == SPAN_STRING ? span_string(value) : span_dup(value);
            g_string_append_printf(all, "%s%s", all->len ? " " : "", text ? text : "-");
        }
        more = page.more;
        *(query.newest_first ? &query.before : &query.after) = page.last_seq;
    }
    return g_string_free(all, FALSE);
}

#define ASSERT_READS(store, member, expected, ...)                                   \
    do {                                                                             \
        g_autofree char *found = read_all(store, (AuditQuery){__VA_ARGS__}, member); \
        g_assert_cmpstr(found, ==, expected);                                        \
    } while (0)

static void test_filters(TestStore *t) {
    AuditActor ana = {"user", "ana", .token_id = "t1"};
    AuditActor bo = {"user", "bo", .token_id = "t2"};
    add(t->store, (AuditRecord){ana, "call", "ok", .target = "git.log", .id = "a", .at = 1 * DAY});
    add(t->store, (AuditRecord){bo, "call", "withheld", .target = "github.delete", .id = "b", .at = 2 * DAY});
    add(t->store, (AuditRecord){ana, "backend.add", "ok", .target = "git", .id = "c", .at = 3 * DAY});
    add(t->store, (AuditRecord){bo, "backend.remove", "ok", .target = "g_t", .id = "d", .at = 4 * DAY});
    add(t->store, (AuditRecord){bo, "call", "ok", .target = "\xE6\x97\xA5.x", .id = "e", .at = 5 * DAY});
    ASSERT_READS(t->store, "id", "a b c d e", .limit = 0);
    ASSERT_READS(t->store, "id", "e d c b a", .newest_first = true);
    ASSERT_READS(t->store, "id", "a c", .actor = "ana");
    ASSERT_READS(t->store, "id", "d e", .token_id = "t2", .outcome = "ok");
    ASSERT_READS(t->store, "id", "c d", .action = "backend");
    ASSERT_READS(t->store, "id", "a c", .target = "git");
    ASSERT_READS(t->store, "id", "d", .target = "g_t");
    ASSERT_READS(t->store, "id", "e", .target = "\xE6\x97\xA5");
    ASSERT_READS(t->store, "id", "b c", .since = 2 * DAY, .until = 4 * DAY);
    ASSERT_READS(t->store, "time", "1970-01-02T00:00:00.000000Z", .target = "git.log");
}

static void test_a_change_commits_with_its_record(TestStore *t) {
    g_autofree char *id = NULL;
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, &id, NULL));
    BackendKey key = rows_register(t->store, "ana", "notes", "own");
    test_store_exec(t->store, "ALTER TABLE audit_log RENAME TO elsewhere");
    g_autofree char *before = rows_dump_store(t->store);
    Registration other = {.id = "other", .entry = "{}"};
    ASSERT_FAILS(token_create(t->store, HOLDER_USER, "bo", 0, NULL, &error), STORE_ERROR_FAILED);
    ASSERT_FAILS(token_revoke(t->store, id, &error), STORE_ERROR_FAILED);
    ASSERT_FAILS(registration_add(t->store, &other, NULL, &error), STORE_ERROR_FAILED);
    ASSERT_FAILS(registration_remove(t->store, key.registration, NULL, &error), STORE_ERROR_FAILED);
    ASSERT_FAILS(user_remove(t->store, "ana", NULL, &error), STORE_ERROR_FAILED);
    g_autofree char *after = rows_dump_store(t->store);
    g_assert_cmpstr(before, ==, after);
    test_store_exec(t->store, "ALTER TABLE elsewhere RENAME TO audit_log");

    g_autofree char *backup = g_build_filename(t->folder, "backup", NULL);
    RestoreReport report;
    ASSERT_FAILS(token_revoke(t->store, "unknown", &error), STORE_ERROR_NOT_FOUND);
    ASSERT_OK(store_backup(t->store, backup, &error) && user_remove(t->store, "ana", NULL, &error) &&
              store_restore(&t->options, backup, &report, &error));
    ASSERT_READS(t->store, "action", "token.create backend.add user.remove store.restore", .limit = 0);
}

static void append(AuditJournal *journal, const char *id, const char *outcome) {
    g_autoptr(GString) line = g_string_new(NULL);
    audit_line_write(line, &(AuditRecord){{.kind = "user"}, "call", outcome, .id = id, .arguments = "{}"},
                     "ours");
    ASSERT_OK(audit_journal_append(journal, line, &error));
}

static void test_journal(TestStore *t) {
    AuditJournal *journal = audit_journal_new(t->store);
    append(journal, "slow", AUDIT_STARTED);
    append(journal, "quick", AUDIT_STARTED);
    append(journal, "quick", "ok");
    ASSERT_OK(audit_journals_deliver(t->store, JOURNALS_RELEASED, 1000, &error));
    ASSERT_READS(t->store, "id", "", .limit = 0);
    ASSERT_OK(audit_journals_deliver(t->store, JOURNALS_ALL, 1000, &error));
    ASSERT_READS(t->store, "outcome", "started ok", .limit = 0);
    gint64 seen = test_store_int(t->store, "SELECT MAX(seq) FROM audit_log");

    /* The same lines come again, and a start after its end. */
    append(journal, "slow", "broken");
    audit_journal_release(journal);
    append(journal, "quick", AUDIT_STARTED);
    ASSERT_OK(audit_journal_append(journal, &(GString){"rubbish\n{\"id\":\"cut", 18, 0}, &error));
    audit_journal_free(journal);
    ASSERT_OK(audit_journals_deliver(t->store, JOURNALS_RELEASED, 1000, &error));
    ASSERT_READS(t->store, "outcome", "ok broken", .action = "call");
    ASSERT_READS(t->store, "action", "call audit.damaged", .after = seen);
    ASSERT_READS(t->store, "arguments", "{} {}", .action = "call", .project = "ours");
    ASSERT_READS(t->store, "arguments", "- -", .action = "call", .project = "theirs");
    g_assert_cmpint(audit_journals_size(t->store), ==, 0);
}

static void expire(Store *store, const char *project, gint64 retention, gint64 now) {
    g_autoptr(Sql) sql = store_write(store);
    g_assert_true(audit_log_expire(sql, project, retention, now));
    ASSERT_OK(sql_finish(sql, &error));
}

static void test_the_longest_retention_wins(TestStore *t) {
    add(t->store, (AuditRecord){.action = "call", .id = "old", .at = 100 * DAY});
    add(t->store, (AuditRecord){.action = "call", .id = "middle", .at = 950 * DAY});
    add(t->store, (AuditRecord){.action = "call", .id = "new", .at = 1030 * DAY});
    expire(t->store, "careful", 365 * DAY, 1000 * DAY);
    expire(t->store, "hasty", 7 * DAY, 1001 * DAY);
    ASSERT_READS(t->store, "id", "middle new", .limit = 0);
    expire(t->store, "hasty", 7 * DAY, 1031 * DAY);
    ASSERT_READS(t->store, "id", "new", .limit = 0);
}

static void add_up(const AuditRecord *record, void *total) {
    *(double *)total += span_number(span_get(span_of(record->details), "repeats"), 0);
}

static void test_every_repeat_is_counted(void) {
    Repeats *repeats = repeats_new();
    double kept = 0;
    for (int i = 0; i < 20000; i++) {
        g_autofree char *address = g_strdup_printf("%d", g_test_rand_int_range(0, 5000));
        kept += !repeats_count(
            repeats, &(AuditRecord){{"anonymous", .address = address}, "sign_in", .outcome = "refused"});
    }
    g_assert_cmpfloat(kept, ==, MAX_REPEAT_KINDS + 1);
    repeats_settle(repeats, NO_DEADLINE, add_up, &kept);
    g_assert_cmpfloat(kept, ==, 20000);
    repeats_free(repeats);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/filters", test_filters);
    test_store_add("/a-change-commits-with-its-record", test_a_change_commits_with_its_record);
    test_store_add("/journal", test_journal);
    test_store_add("/the-longest-retention-wins", test_the_longest_retention_wins);
    g_test_add_func("/every-repeat-is-counted", test_every_repeat_is_counted);
    return test_store_run();
}
