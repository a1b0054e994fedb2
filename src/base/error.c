#include "base/error.h"

GQuark sb_error_quark(void) {
    return g_quark_from_static_string("switchboard");
}

bool fail(GError **error, SbError code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(SB_ERROR, (int)code, format, args));
    va_end(args);
    return false;
}

bool error_is(const GError *error, SbError code) {
    return g_error_matches(error, SB_ERROR, (int)code);
}
