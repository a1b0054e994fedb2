#include "cli/terminal.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

void terminal_print(const char *text) {
    if (!isatty(STDOUT_FILENO)) {
        fputs(text, stdout);
    } else {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
            if (!g_unichar_iscntrl(g_utf8_get_char(p)) || *p == '\n' || *p == '\t')
                fwrite(p, 1, g_utf8_next_char(p) - p, stdout);
            else if (*p != '\r')
                putchar('?');
        }
    }
    if (!g_str_has_suffix(text, "\n"))
        putchar('\n');
}
