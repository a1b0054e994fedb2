#include "config/folders.h"

#include "base/text.h"

#include <sys/stat.h>

bool folders_is_home_relative(const char *path) {
    return path[0] == '~' && (path[1] == '/' || !path[1]);
}

char *folders_resolve(const char *path, const char *base) {
    return folders_is_home_relative(path) ? g_build_filename(g_get_home_dir(), path + 1, NULL)
                                          : g_canonicalize_filename(path, base);
}

bool folders_same(const char *a, const char *b) {
    struct stat first, second;
    return g_str_equal(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* NULL at the top. Takes `folder`. */
static char *parent_of(char *folder) {
    g_autofree char *child = folder;
    g_autofree char *parent = g_path_get_dirname(child);
    return g_str_equal(parent, child) ? NULL : g_steal_pointer(&parent);
}

bool folders_holds_home(const char *folder) {
    g_autofree char *above = g_canonicalize_filename(g_get_home_dir(), NULL);
    while (above && !folders_same(above, folder))
        above = parent_of(above);
    return above != NULL;
}

static char *repository_root(const char *folder) {
    for (char *above = g_strdup(folder); above; above = parent_of(above)) {
        g_autofree char *git = g_build_filename(above, ".git", NULL);
        if (g_file_test(git, G_FILE_TEST_EXISTS))
            return above;
    }
    return NULL;
}

GStrv folders_current(void) {
    GPtrArray *folders = g_ptr_array_new();
    char *here = g_get_current_dir();
    g_ptr_array_add(folders, here);
    g_autofree char *root = repository_root(here);
    /* A home folder that is kept in git is no project of all that lies beneath it. */
    if (root && !g_str_equal(root, here) && !folders_holds_home(root))
        g_ptr_array_add(folders, g_steal_pointer(&root));
    const char *named = g_getenv("CLAUDE_PROJECT_DIR");
    if (named && g_path_is_absolute(named) && folders_holds_home(here))
        g_ptr_array_add(folders, g_strdup(named));
    return list_finish(folders);
}
