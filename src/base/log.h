/* log.h: one line on standard error for each call, from any thread. Control characters are replaced, so
 * a backend's text can neither forge a line nor drive the terminal. SWITCHBOARD_LOG=debug shows more,
 * and SWITCHBOARD_LOG=warn less. */
#pragma once
#include <glib.h>

void log_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
