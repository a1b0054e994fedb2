/* `switchboard model fetch`: downloads the model ahead of time, or for a machine with no network. */
#include "cli/command.h"

#include "base/json/writer.h"
#include "encoder/download.h"

#include <stdio.h>

static void print_json(const char *folder) {
    g_autoptr(GString) out = g_string_new(NULL);
    write_object(out, NULL);
    write_string(out, "model", pinned_model.repository);
    write_string(out, "revision", pinned_model.revision);
    write_string(out, "folder", folder);
    write_object_end(out);
    puts(out->str);
}

/* A file that differs is replaced as damaged, which must not happen to another model, or to the user's own
 * config.json. So it takes a folder that a fetch has used, or one where nothing would be replaced. */
static bool check_ours(const char *folder, GError **error) {
    g_autofree char *lock = g_build_filename(folder, DOWNLOAD_LOCK_FILE, NULL);
    if (g_file_test(lock, G_FILE_TEST_EXISTS) ||
        download_verify_file(&pinned_model.files[MODEL_CONFIG], folder, NULL))
        return true;
    for (size_t i = 0; i < MODEL_FILE_COUNT; i++) {
        g_autoptr(GError) problem = NULL;
        if (!download_verify_file(&pinned_model.files[i], folder, &problem) &&
            !error_is(problem, SB_ERROR_NOT_FOUND))
            return fail(error, SB_ERROR_CONFLICT, "%s already holds another %s; choose an empty folder",
                        folder, pinned_model.files[i].name);
    }
    return true;
}

static bool fetch(Invocation *invocation, GError **error) {
    if (!invocation_parse(invocation, NULL, 0, 1, error))
        return false;
    const char *given = invocation->args[0];
    g_autofree char *folder =
        given ? g_canonicalize_filename(given, NULL) : download_cache_folder(&pinned_model);
    download_distrust(&pinned_model, folder);
    if ((given && !check_ours(folder, error)) || !download_model(&pinned_model, folder, true, NULL, error))
        return false;
    if (invocation->json)
        print_json(folder);
    else
        printf("%s is verified, in %s\n", pinned_model.repository, folder);
    return true;
}

const Command model_commands[] = {
    {"model fetch", "[DIR]", "Download and verify the model, to the cache or to a folder", fetch, true},
    {0},
};
