#include "base/embedded.h"

#include <gio/gio.h>
#include <stdlib.h>
#include <string.h>

GResource *switchboard_get_resource(void); /* generated */

const char *embedded_file(const char *path, size_t *size) {
    g_autoptr(GBytes) bytes = g_resource_lookup_data(switchboard_get_resource(), path, 0, NULL);
    return bytes ? g_bytes_get_data(bytes, size) : NULL; /* points into the binary, so outlives `bytes` */
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GStrv embedded_list(const char *folder) {
    GStrv names = g_resource_enumerate_children(switchboard_get_resource(), folder, 0, NULL);
    if (names)
        qsort(names, g_strv_length(names), sizeof *names, compare_names);
    return names;
}
