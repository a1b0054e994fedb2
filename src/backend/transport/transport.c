#include "backend/transport/transport.h"

void outgoing_clear(Outgoing *self) {
    if (self->line)
        g_string_free(self->line, TRUE);
    g_strfreev(self->headers);
    *self = (Outgoing){0};
}
