/* download.h: puts a pinned model's files into a folder, from the model hub or from HF_ENDPOINT. It heeds the
 * hub's other variables too: HF_TOKEN, HF_HUB_OFFLINE, HF_HOME and HF_HUB_CACHE.
 *
 * A file is written as NAME.part, and gets its name only once its checksum is right. A download that was cut
 * off is resumed. A lock in the folder makes other processes wait for the one that is downloading.
 * Threads: any. */
#pragma once
#include "base/cancel.h"
#include "encoder/pinned.h"

#define DOWNLOAD_LOCK_FILE ".download-lock"

/* The model's folder in the user's cache, for g_free(). */
char *download_cache_folder(const PinnedModel *model);

/* Whether `folder` holds this very file. If not, the error says whether it is missing, cut off or corrupt. */
bool download_verify_file(const PinnedFile *file, const char *folder, GError **error);
bool download_verify(const PinnedModel *model, const char *folder, GError **error);

/* Has the next verification read every file again, to find damage that left its times alone. */
void download_distrust(const PinnedModel *model, const char *folder);

/* Fetches whichever files are missing or damaged. With `progress`, draws a bar if standard error is a
 * terminal. */
bool download_model(const PinnedModel *model, const char *folder, bool progress, Cancel *cancel,
                    GError **error);
