#include "backend/transport/transport.h"

#include "config/secrets.h"

void outgoing_clear(Outgoing *self) {
    if (self->line)
        g_string_free(self->line, TRUE);
    g_strfreev(self->headers);
    *self = (Outgoing){0};
}

void error_mask(GError *error, const ServerSpec *spec) {
    if (!error)
        return;
    g_autofree char *plain = error->message;
    error->message = secrets_mask(spec, plain);
}
