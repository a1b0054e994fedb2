#include "base/embedded.h"

#include "base/text.h"

#include <gio/gio.h>

GResource *switchboard_get_resource(void); /* generated */

const char *embedded_file(const char *path, size_t *size) {
    g_autoptr(GBytes) bytes = g_resource_lookup_data(switchboard_get_resource(), path, 0, NULL);
    return bytes ? g_bytes_get_data(bytes, size) : NULL; /* points into the binary, so outlives `bytes` */
}

GStrv embedded_list(const char *folder) {
    GStrv names = g_resource_enumerate_children(switchboard_get_resource(), folder, 0, NULL);
    list_sort(names);
    return names;
}
