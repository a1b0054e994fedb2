#include "server/reception.h"

Decision *reception_decide(Service *service, const Inquiry *inquiry, G_GNUC_UNUSED const char *token_id,
                           G_GNUC_UNUSED const char *traceparent, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    return door_decide(service->door, catalog, inquiry, error);
}
