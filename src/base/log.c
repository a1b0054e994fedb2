#include "base/log.h"

#include "base/text.h"

#include <stdio.h>

static bool level_is(const char *level) {
    return g_strcmp0(g_getenv("SWITCHBOARD_LOG"), level) == 0;
}

G_GNUC_PRINTF(2, 0) static void write_line(const char *label, const char *format, va_list args) {
    g_autofree char *message = g_strdup_vprintf(format, args);
    g_autofree char *line = text_printable(message);
    fprintf(stderr, "switchboard: %s%s\n", label, line);
}

void log_debug(const char *format, ...) {
    if (!level_is("debug"))
        return;
    va_list args;
    va_start(args, format);
    write_line("debug: ", format, args);
    va_end(args);
}

void log_info(const char *format, ...) {
    if (level_is("warn"))
        return;
    va_list args;
    va_start(args, format);
    write_line("", format, args);
    va_end(args);
}

void log_warn(const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line("warning: ", format, args);
    va_end(args);
}

void log_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line("error: ", format, args);
    va_end(args);
}
