/* rotation.h: give a store a new sealing key, while routers use it.
 *
 *   1. The new key is written to KEY.next, unless that exists.
 *   2. One transaction seals every value again, and names the new key in the header.
 *   3. KEY is kept as KEY.retired-ID, and KEY.next takes its place.
 *
 * So the key that the header names is in one of those files at every moment. Whoever finds it in KEY.next
 * takes step 3: the next process after an interruption, and each replica that was given that file.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

/* Step 1 alone. Returns the file's path, for the caller to free. */
char *store_prepare_key(Store *store, GError **error);

typedef struct {
    gint64 resealed;
    gint64 damaged; /* did not open with the old key either, and are left as they were */
    char *retired;  /* the file that holds the old key now; NULL if the files could not be moved */
} RotationReport;
void rotation_report_clear(RotationReport *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RotationReport, rotation_report_clear)

bool store_rotate_key(Store *store, RotationReport *report, GError **error);
