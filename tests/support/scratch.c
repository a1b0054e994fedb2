#include "support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

Scratch *scratch_new(void) {
    Scratch *folder = g_dir_make_tmp("switchboard-XXXXXX", NULL);
    g_assert_nonnull(folder);
    return folder;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED, int type G_GNUC_UNUSED,
                        struct FTW *place G_GNUC_UNUSED) {
    return remove(path);
}

void scratch_free(Scratch *folder) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(folder);
}

static Scratch *home;

static void remove_home(void) {
    nftw(home, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_fresh_home(void) {
    if (!home) {
        home = scratch_new();
        g_setenv("HOME", home, TRUE);
        g_unsetenv("XDG_CONFIG_HOME");
        g_assert_cmpint(atexit(remove_home), ==, 0);
    }
    remove_home();
    g_assert_cmpint(g_mkdir_with_parents(home, 0700), ==, 0);
}

char *scratch_write(const Scratch *folder, const char *name, const char *contents) {
    char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
    g_assert_true(g_file_set_contents_full(path, contents, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
    return path;
}
