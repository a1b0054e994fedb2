#include "encoder/packed_cache.h"

#include "encoder/digest.h"

#include <glib/gstdio.h>

#define KEEP_SECONDS (7 * 24 * 3600) /* of other releases' files, since two may be in use side by side */

static char *path_of(const char *key) {
    return g_build_filename(g_get_user_cache_dir(), "switchboard", "packed", key, NULL);
}

GBytes *packed_cache_map(const char *key, size_t size) {
    g_autofree char *path = path_of(key);
    g_autoptr(GMappedFile) file = digest_is_known(path) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    return file && g_mapped_file_get_length(file) == size ? g_mapped_file_get_bytes(file) : NULL;
}

static void remove_old_files(const char *folder) {
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        GStatBuf status;
        if (g_stat(path, &status) == 0 &&
            status.st_mtime < g_get_real_time() / G_USEC_PER_SEC - KEEP_SECONDS) {
            g_unlink(path);
            digest_forget(path);
        }
    }
}

void packed_cache_put(const char *key, GBytes *packed) {
    g_autofree char *path = path_of(key);
    g_autofree char *folder = g_path_get_dirname(path);
    size_t size = 0;
    const char *data = g_bytes_get_data(packed, &size);
    remove_old_files(folder);
    if (g_mkdir_with_parents(folder, 0700) == 0 &&
        g_file_set_contents_full(path, data, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, NULL))
        g_free(digest_file(path, NULL));
}
