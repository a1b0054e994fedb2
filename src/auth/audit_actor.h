/* audit_actor.h: a caller, as the audit log names them. */
#pragma once
#include "auth/identity.h"

/* It borrows the identity's strings. */
AuditActor identity_actor(const Identity *identity);
