#include "support/base_model.h"

#include "encoder/download.h"

char *base_model_folder(void) {
    char *folder = download_cache_folder(&pinned_model);
    g_autoptr(GError) error = NULL;
    download_model(&pinned_model, folder, false, NULL, &error);
    g_assert_no_error(error);
    return folder;
}

Tokenizer *base_model_tokenizer(void) {
    g_autofree char *folder = base_model_folder();
    g_autofree char *path = g_build_filename(folder, "vocab.txt", NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    g_assert_true(g_file_get_contents(path, &text, &size, NULL));
    Tokenizer *tokenizer = tokenizer_new(text, size, NULL);
    g_assert_nonnull(tokenizer);
    return tokenizer;
}

Network *base_model_network(const void *adapter, size_t size, CoreLimiter *cores, GError **error) {
    g_autofree char *folder = base_model_folder();
    return network_load(&(NetworkSource){folder, "base", adapter, size, false}, cores, error);
}
