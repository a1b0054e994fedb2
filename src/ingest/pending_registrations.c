#include "ingest/pending_registrations.h"

#include "base/json/writer.h"
#include "store/tables/ephemeral.h"

#define KIND "trial"
#define WITHDRAWN ""

static void name_note(Tier tier, const char *owner, const char *id, char name[HASH_SIZE]) {
    g_autofree char *key = g_strjoin(" ", tier_name(tier), id, owner, NULL);
    hash_text(key, name);
}

static bool write_note(Store *store, Tier tier, const char *owner, const char *id, const char *text) {
    char name[HASH_SIZE];
    name_note(tier, owner, id, name);
    EphemeralOptions options = {
        .kind = KIND, .seconds = PENDING_NOTE_SECONDS, .owner.user = tier == TIER_USER ? owner : NULL};
    return ephemeral_put(store, &options, &(EphemeralEntry){name, text}, 1, NULL);
}

static char *read_note(Store *store, Tier tier, const char *owner, const char *id) {
    char name[HASH_SIZE];
    name_note(tier, owner, id, name);
    return ephemeral_get(store, KIND, name);
}

void pending_note_put(Store *store, const ServerSpec *spec, const char *error) {
    Status status = {
        .spec = (ServerSpec *)spec, .state = error ? STATUS_FAILED : STATUS_STARTING, .error = (char *)error};
    g_autoptr(GString) text = g_string_new("{");
    status_write(&status, text);
    write_object_end(text);
    write_note(store, spec->tier, spec->owner, spec->id, text->str);
}

char *pending_note_get(Store *store, Tier tier, const char *owner, const char *id) {
    g_autofree char *text = read_note(store, tier, owner, id);
    return g_strcmp0(text, WITHDRAWN) == 0 ? NULL : g_steal_pointer(&text);
}

bool pending_note_withdraw(Store *store, Tier tier, const char *owner, const char *id) {
    g_autofree char *text = pending_note_get(store, tier, owner, id);
    return text && write_note(store, tier, owner, id, WITHDRAWN);
}

bool pending_note_is_withdrawn(Store *store, const ServerSpec *spec) {
    g_autofree char *text = read_note(store, spec->tier, spec->owner, spec->id);
    return g_strcmp0(text, WITHDRAWN) == 0;
}
