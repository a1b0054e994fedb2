#include "encoder/bert.h"

#include "base/json/tree.h"
#include "encoder/packed_cache.h"

enum { MAX_WIDTH = 8192, MAX_LAYERS = 48, MAX_VOCABULARY = 1 << 20, MAX_POSITIONS = 8192 };
enum { PACKED_FORMAT = 1 }; /* raise it with any change to how weights are quantised or laid out */

typedef struct {
    Bert *bert;
    Weights weights;
} Loading;

static bool read_size(json_object *config, const char *key, size_t least, size_t most, size_t *size,
                      GError **error) {
    gint64 value = json_object_get_int64(json_member(config, key, json_type_int));
    *size = (size_t)value;
    return (value >= (gint64)least && value <= (gint64)most) ||
           fail(error, SB_ERROR_INVALID, "%s must be a whole number from %zu to %zu", key, least, most);
}

static bool check_setting(json_object *config, const char *key, const char *supported, GError **error) {
    const char *value = json_string(config, key);
    return !value || g_str_equal(value, supported) ||
           fail(error, SB_ERROR_INVALID, "%s is '%s', and only '%s' is supported", key, value, supported);
}

static bool parse_config(Bert *self, json_object *config, size_t *positions, GError **error) {
    if (!check_setting(config, "model_type", "bert", error) ||
        !check_setting(config, "hidden_act", "gelu", error) ||
        !check_setting(config, "position_embedding_type", "absolute", error) ||
        !read_size(config, "hidden_size", 1, MAX_WIDTH, &self->width, error) ||
        !read_size(config, "intermediate_size", 1, MAX_WIDTH, &self->inner, error) ||
        !read_size(config, "num_attention_heads", 1, MAX_WIDTH, &self->heads, error) ||
        !read_size(config, "num_hidden_layers", 1, MAX_LAYERS, &self->layer_count, error) ||
        !read_size(config, "vocab_size", 1, MAX_VOCABULARY, &self->vocabulary, error) ||
        !read_size(config, "max_position_embeddings", SEQUENCE_MAX_TOKENS, MAX_POSITIONS, positions, error))
        return false;
    if (self->width % (self->heads * KERNEL_BLOCK) != 0 || self->inner % KERNEL_BLOCK != 0)
        return fail(error, SB_ERROR_INVALID,
                    "intermediate_size and the size of a head must be multiples of %d", KERNEL_BLOCK);
    double epsilon = json_number(config, "layer_norm_eps", 1e-12);
    self->epsilon = (float)epsilon;
    return (epsilon >= 1e-30 && epsilon < 1) ||
           fail(error, SB_ERROR_INVALID, "layer_norm_eps must be a small positive number");
}

static bool read_config(Bert *self, const char *folder, size_t *positions, GError **error) {
    g_autofree char *path = g_build_filename(folder, "config.json", NULL);
    g_autofree char *text = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;
    g_autoptr(json_object) config = json_parse_object(text, size, error);
    if (config && parse_config(self, config, positions, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

/* What the adapter does without. */
static bool trim(Bert *self, const Safetensors *adapter, GError **error) {
    const char *text =
        adapter ? g_hash_table_lookup(safetensors_metadata(adapter), "feed_forward_layers") : NULL;
    guint64 count = self->layer_count;
    if (text && !g_ascii_string_to_unsigned(text, 10, 0, self->layer_count, &count, NULL))
        return fail(error, SB_ERROR_INVALID, "the adapter's 'feed_forward_layers' must be from 0 to %zu",
                    self->layer_count);
    for (size_t i = 0; i < count; i++)
        self->layers[i].feeds_forward = true;
    if (!adapter || !safetensors_find(adapter, SINKS))
        return true;
    const Tensor *sinks =
        safetensors_expect(adapter, SINKS, self->layer_count * SPECIAL_TOKENS, 2 * self->width, error);
    self->sinks = sinks ? safetensors_read_all(adapter, sinks, error) : NULL;
    return self->sinks != NULL;
}

static bool load_norm(const Loading *loading, const char *prefix, const char *part, Norm *norm,
                      GError **error) {
    g_autofree char *weight = g_strconcat(prefix, part, ".LayerNorm.weight", NULL);
    g_autofree char *bias = g_strconcat(prefix, part, ".LayerNorm.bias", NULL);
    size_t width = loading->bert->width;
    norm->epsilon = loading->bert->epsilon;
    norm->weight = weights_read(&loading->weights, weight, 1, width, error);
    norm->bias = norm->weight ? weights_read(&loading->weights, bias, 1, width, error) : NULL;
    return norm->bias != NULL;
}

static bool load_embeddings(const Loading *loading, size_t positions, GError **error) {
    Bert *self = loading->bert;
    self->words = safetensors_expect(self->file, WORD_EMBEDDINGS, self->vocabulary, self->width, error);
    if (!self->words)
        return false;
    self->positions = weights_read(&loading->weights, "embeddings.position_embeddings.weight", positions,
                                   self->width, error);
    if (!self->positions)
        return false;
    self->types =
        weights_read(&loading->weights, "embeddings.token_type_embeddings.weight", 2, self->width, error);
    return self->types && load_norm(loading, "", "embeddings", &self->embedding_norm, error);
}

static bool load_layer_norms(const Loading *loading, GError **error) {
    for (size_t i = 0; i < loading->bert->layer_count; i++) {
        Layer *layer = &loading->bert->layers[i];
        g_autofree char *prefix = g_strdup_printf("encoder.layer.%zu.", i);
        if (!load_norm(loading, prefix, "attention.output", &layer->attention_norm, error) ||
            !load_norm(loading, prefix, "output", &layer->output_norm, error))
            return false;
    }
    return true;
}

static bool load_linears(void *job, size_t index, Workspace *workspace, GError **error) {
    const Loading *loading = job;
    Layer *layer = &loading->bert->layers[index];
    const Norm *entry = index > 0 ? &layer[-1].output_norm : &loading->bert->embedding_norm;
    const struct {
        Linear *linear;
        const float *sizes; /* the weights of the norm that its input comes from, or NULL */
        const char *parts[4];
    } linears[] = {
        {&layer->query_key_value,
         entry->weight,
         {"attention.self.query", "attention.self.key", "attention.self.value"}},
        {&layer->attention_out, NULL, {"attention.output.dense"}},
        {&layer->expand, layer->attention_norm.weight, {"intermediate.dense"}},
        {&layer->contract, NULL, {"output.dense"}},
    };
    g_autofree char *prefix = g_strdup_printf("encoder.layer.%zu.", index);
    for (size_t i = 0; i < G_N_ELEMENTS(linears) && linears[i].linear->outputs; i++) {
        g_auto(GStrv) names = g_new0(char *, G_N_ELEMENTS(linears[i].parts));
        for (size_t part = 0; linears[i].parts[part]; part++)
            names[part] = g_strconcat(prefix, linears[i].parts[part], NULL);
        if (!linear_load(linears[i].linear, &loading->weights, (const char *const *)names, linears[i].sizes,
                         workspace, error))
            return false;
    }
    return true;
}

/* Points the Linears into `packed`, unless it is NULL. Returns the size that they take. */
static size_t lay_out(Bert *self, GBytes *packed) {
    size_t width = self->width, size = 0;
    for (Layer *layer = self->layers; layer < self->layers + self->layer_count; layer++) {
        size_t inner = layer->feeds_forward ? self->inner : 0;
        const struct {
            Linear *linear;
            size_t inputs, outputs;
        } shapes[] = {{&layer->query_key_value, width, 3 * width},
                      {&layer->attention_out, width, width},
                      {&layer->expand, width, inner},
                      {&layer->contract, inner, width}};
        for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
            if (packed)
                *shapes[i].linear = linear_at((char *)g_bytes_get_data(packed, NULL) + size, shapes[i].inputs,
                                              shapes[i].outputs);
            size += linear_size(shapes[i].inputs, shapes[i].outputs);
        }
    }
    return size;
}

/* Takes `packed`. False if it is NULL. */
static bool use_packed(Bert *self, GBytes *packed) {
    if (!packed)
        return false;
    g_clear_pointer(&self->packed, g_bytes_unref);
    self->packed = packed;
    lay_out(self, packed);
    return true;
}

static bool load_packed(Loading *loading, const char *cache_key, CoreLimiter *cores, GError **error) {
    Bert *self = loading->bert;
    size_t size = lay_out(self, NULL);
    g_autofree char *key = cache_key ? g_strdup_printf("%s-%d%s", cache_key, PACKED_FORMAT,
                                                       loading->weights.kernels->narrow_sums ? "-narrow" : "")
                                     : NULL;
    if (key && use_packed(self, packed_cache_map(key, size)))
        return true;
    /* A config that claims more than the file holds is refused before its memory is taken. */
    if (!safetensors_expect(self->file, "encoder.layer.0.intermediate.dense.weight", self->inner, self->width,
                            error))
        return false;
    void *memory = g_aligned_alloc(1, size, CACHE_LINE);
    use_packed(self, g_bytes_new_with_free_func(memory, size, g_aligned_free, memory));
    if (!core_limiter_run(cores, PRIORITY_SEARCH, load_linears, loading, self->layer_count, error))
        return false;
    if (key) {
        packed_cache_put(key, self->packed);
        use_packed(self, packed_cache_map(key, size));
    }
    return true;
}

Bert *bert_load(const char *folder, const Safetensors *adapter, const char *cache_key, CoreLimiter *cores,
                GError **error) {
    g_autoptr(Bert) self = g_new0(Bert, 1);
    size_t positions = 0;
    if (!read_config(self, folder, &positions, error))
        return NULL;
    g_autofree char *path = g_build_filename(folder, "model.safetensors", NULL);
    self->file = safetensors_open(path, error);
    if (!self->file)
        return NULL;
    self->layers = g_new0(Layer, self->layer_count);
    Loading loading = {self, {self->file, adapter, kernels_select()}};
    if (!weights_check_adapter(&loading.weights, error) || !trim(self, adapter, error) ||
        !load_embeddings(&loading, positions, error) || !load_layer_norms(&loading, error) ||
        !load_packed(&loading, cache_key, cores, error))
        return NULL;
    return g_steal_pointer(&self);
}

static void norm_clear(Norm *norm) {
    g_free(norm->weight);
    g_free(norm->bias);
}

void bert_free(Bert *self) {
    for (size_t i = 0; self->layers && i < self->layer_count; i++) {
        Layer *layer = &self->layers[i];
        norm_clear(&layer->attention_norm);
        norm_clear(&layer->output_norm);
    }
    g_clear_pointer(&self->packed, g_bytes_unref);
    g_free(self->layers);
    g_free(self->sinks);
    norm_clear(&self->embedding_norm);
    g_free(self->types);
    g_free(self->positions);
    g_clear_pointer(&self->file, safetensors_free);
    g_free(self);
}
