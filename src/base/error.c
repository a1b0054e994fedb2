#include "base/error.h"

#include "base/plain_error.h"

typedef struct {
    bool plain;
} SbErrorPrivate;

static void sb_error_private_init(SbErrorPrivate *self) {
    self->plain = false;
}

static void sb_error_private_copy(const SbErrorPrivate *from, SbErrorPrivate *to) {
    *to = *from;
}

static void sb_error_private_clear(G_GNUC_UNUSED SbErrorPrivate *self) {
}

G_DEFINE_EXTENDED_ERROR(SbError, sb_error)

bool fail(GError **error, SbError code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(SB_ERROR, (int)code, format, args));
    va_end(args);
    return false;
}

bool fail_plainly(GError **error, SbError code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    GError *made = g_error_new_valist(SB_ERROR, (int)code, format, args);
    va_end(args);
    sb_error_get_private(made)->plain = true;
    g_propagate_error(error, made);
    return false;
}

bool error_is(const GError *error, SbError code) {
    return g_error_matches(error, SB_ERROR, (int)code);
}

bool error_is_plain(const GError *error) {
    return error->domain == SB_ERROR && sb_error_get_private(error)->plain;
}
