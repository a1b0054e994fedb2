/* embedded.h: files built into the binary, named by their path in the source tree with a leading slash,
 * as in "/models/retrieval.safetensors". cmake/Embed.cmake says which folders are taken. */
#pragma once
#include <glib.h>

/* The contents, followed by a NUL and valid for ever; NULL if there is no such file. `size` may be NULL. */
const char *embedded_file(const char *path, size_t *size);
/* The names in a folder, sorted; NULL if there is no such folder. The caller frees them. */
GStrv embedded_list(const char *folder);
