/* verdicts.h: reading a stored review as a standing. review.h has the rest of verdicts.c. */
#pragma once
#include "review/review.h"

/* Its own status, with the LLM's opinion; its server's instructions may still hold it. */
ToolStatus verdict_status(const StoredReview *review);
/* Its text reads as read-only, but its server does not say so, and so it is not. */
bool verdict_only_looks_read_only(const StoredReview *review);
/* Why it is not admitted, or NULL. It may be shown to a model, so it quotes no stranger's text. */
const char *verdict_reason(const StoredReview *review);
/* The tool's id, or the server's alone for its instructions. The caller frees it. */
char *verdict_subject(const char *server_id, const char *name);
/* The values of reviews_get() that are still listed, by name. They are borrowed. */
GPtrArray *verdicts_listed(GHashTable *reviews);
