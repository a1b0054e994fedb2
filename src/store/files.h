/* files.h: files and folders that only their owner can read. Private to this folder. */
#pragma once
#include "store/store.h"

/* Sets "cannot `verb` `path`: <errno>" and returns false. */
bool files_fail(GError **error, const char *verb, const char *path);

bool files_make_folder(const char *path, GError **error);
/* Creates an empty file if there is none. An existing one is not opened, because closing any
 * descriptor of a database would drop the locks that SQLite holds on it. */
bool files_create(const char *path, GError **error);
void files_sync_parent(const char *path);
bool files_move(const char *from, const char *to, GError **error); /* within one folder, durably */

/* The path of a new, empty file beside `path`, which is unlinked when the variable goes. */
typedef char *TempFile;
TempFile temp_file_beside(const char *path, GError **error);
void temp_file_remove(TempFile path);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(TempFile, temp_file_remove, NULL)

/* "`path`.`label`-<date and time>", which does not exist yet. */
char *files_dated_name(const char *path, const char *label);
