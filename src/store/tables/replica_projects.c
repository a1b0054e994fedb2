#include "store/tables/replica_projects.h"

#include "store/private.h"

static char *find_project(Sql *sql, const char *hash) {
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT project FROM replica_projects WHERE hash = ?1", SQL_TEXT(hash));
    return sql_next(rows) ? g_strdup(sql_text(rows, 0)) : NULL;
}

/* A replica that has nothing to add must be able to start while another process is writing. */
static bool is_known(Store *store, const char *path, const char *servers) {
    g_autoptr(Sql) sql = store_read(store);
    return sql_query_int(sql, "SELECT COUNT(*) FROM replica_projects WHERE hash IN (?1, ?2)", SQL_TEXT(path),
                         SQL_TEXT(servers)) == 2;
}

bool replica_project_join(Store *store, char project[HASH_SIZE], const char *servers, bool is_replica,
                          GError **error) {
    if (store->engine != &postgres_engine)
        return true;
    bool adds = is_replica && !is_known(store, project, servers);
    g_autoptr(Sql) sql = adds ? store_write(store) : store_read(store);
    g_autofree char *by_path = find_project(sql, project);
    g_autofree char *by_servers = find_project(sql, servers);
    const char *found = by_path ? by_path : by_servers;
    if (adds)
        sql_exec(
            sql,
            "INSERT INTO replica_projects (hash, project) VALUES (?1, ?3), (?2, ?3) ON CONFLICT DO NOTHING",
            SQL_TEXT(project), SQL_TEXT(servers), SQL_TEXT(found ? found : project));
    if (found)
        g_strlcpy(project, found, HASH_SIZE);
    return sql_finish(sql, error);
}
