/* doctor_wants.c: what backends ask of a client, and do not get from us. */
#include "backend/context/wants.h"
#include "cli/doctor_checks.h"

static const struct {
    CheckLevel level;
    const char *message, *fix;
} findings[WANT_KINDS] = {
    /* Nothing need be wrong: most hosts that start us have roots. */
    [WANT_ROOTS] = {CHECK_OK, "asks for the host's roots. It gets them under `stdio`, if the host has any",
                    "With other hosts, or under `serve`, name its folders in its entry."},
    [WANT_SAMPLING] = {CHECK_WARNING,
                       "asks for sampling (the host's model), which Switchboard does not relay",
                       "Give it a model of its own if it takes one, or connect it to the host directly."},
    [WANT_ELICITATION] = {CHECK_WARNING,
                          "asks the user questions (elicitation), and one could not be put to a host",
                          "Use a host that has elicitation. Under `serve`, a command whose process serves "
                          "several hosts at once cannot ask any of them."},
};

void check_wants(GPtrArray *checks, Store *store, const GPtrArray *statuses) {
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        for (Want want = WANT_ROOTS; status->server && !status->spec->disabled && want < WANT_KINDS; want++) {
            if (!wants_has(store, status->spec, want))
                continue;
            Check *check = g_new(Check, 1);
            *check = (Check){.area = "backend",
                             .level = findings[want].level,
                             .subject = g_strdup(status->spec->id),
                             .message = g_strdup(findings[want].message),
                             .fix = g_strdup(findings[want].fix)};
            g_ptr_array_add(checks, check);
        }
    }
}
