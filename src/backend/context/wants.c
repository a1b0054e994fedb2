#include "backend/context/wants.h"

#include "base/log.h"
#include "store/tables/ephemeral.h"

#define KIND "want"
#define KEPT_SECONDS (7 * 86400)

static const struct {
    const char *capability, *method;
} kinds[WANT_KINDS] = {
    [WANT_ROOTS] = {"roots", "roots/list"},
    [WANT_SAMPLING] = {"sampling", "sampling/createMessage"},
    [WANT_ELICITATION] = {"elicitation", "elicitation/create"},
};

const char *want_capability(Want want) {
    return kinds[want].capability;
}

Want want_of_method(Span method) {
    Want want = WANT_ROOTS;
    while (want < WANT_KINDS && !span_is_string(method, kinds[want].method))
        want++;
    return want;
}

static char *name_of(const ServerSpec *spec, Want want) {
    return g_strconcat(spec->definition, want_capability(want), NULL);
}

void wants_note(Store *store, const ServerSpec *spec, Want want) {
    g_autofree char *name = name_of(spec, want);
    EphemeralOptions options = {
        .kind = KIND, .seconds = KEPT_SECONDS, .owner = {spec->definition, NULL, spec->registration}};
    g_autoptr(GError) error = NULL;
    if (!ephemeral_put(store, &options, &(EphemeralEntry){name, want_capability(want)}, 1, &error))
        log_debug("cannot note that '%s' wants %s: %s", spec->id, want_capability(want), error->message);
}

bool wants_has(Store *store, const ServerSpec *spec, Want want) {
    g_autofree char *name = name_of(spec, want);
    g_autofree char *found = ephemeral_get(store, KIND, name);
    return found;
}
