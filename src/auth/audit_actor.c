#include "auth/audit_actor.h"

AuditActor identity_actor(const Identity *identity) {
    static const char *const kinds[] = {[IDENTITY_ANONYMOUS] = "anonymous",
                                        [IDENTITY_USER] = "user",
                                        [IDENTITY_SERVICE] = "service",
                                        [IDENTITY_RUN] = "run"};
    return (AuditActor){.kind = kinds[identity->kind],
                        .name = identity->caller.user,
                        .token_id = identity->token_id,
                        .channel = identity->caller.channel,
                        .preset = identity->caller.preset,
                        .address = identity->address};
}
