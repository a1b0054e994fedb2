/* revocation_copy.c: revocations are kept in a file of the state folder too. Otherwise, once the database is
 * lost, restoring a backup would bring back every token that was revoked after it was made. */
#include "base/log.h"
#include "store/files.h"
#include "store/private.h"

#include <string.h>

/* Each line is a time, a space and a name. */
static void merge_lines(Sql *sql, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *name = NULL;
        gint64 at = g_ascii_strtoll(*line, &name, 10);
        if (at > 0 && *name == ' ' && g_utf8_validate(name, -1, NULL))
            sql_exec(sql,
                     "INSERT INTO revocations (token_id, revoked_at) VALUES (?1, ?2) ON CONFLICT (token_id)"
                     " DO UPDATE SET revoked_at = ?2 WHERE revocations.revoked_at < ?2",
                     SQL_TEXT(name + 1), SQL_INT(at));
    }
}

void revocations_exchange(Store *store, Sql *sql) {
    g_autofree char *path = g_strdup_printf("%s/revoked-%s", store->state_dir, store->location_hash);
    g_autofree char *kept = NULL;
    if (g_file_get_contents(path, &kept, NULL, NULL))
        merge_lines(sql, kept);
    g_autoptr(GString) all = g_string_new(NULL);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT revoked_at, token_id FROM revocations");
    while (sql_next(rows))
        g_string_append_printf(all, "%" G_GINT64_FORMAT " %s\n", sql_int(rows, 0), sql_text(rows, 1));
    g_autoptr(GError) error = NULL;
    if (sql_ok(sql) && all->len && files_make_folder(store->state_dir, &error))
        g_file_set_contents_full(path, all->str, (gssize)all->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &error);
    if (error)
        log_warn("if the store is lost, a restore may bring back revoked tokens: %s", error->message);
}
