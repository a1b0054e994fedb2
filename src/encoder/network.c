#include "encoder/network.h"

#include "base/hash.h"
#include "encoder/forward.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A part of this many tokens takes a core a few milliseconds, which is how long a search can wait behind
 * indexing. Below the lesser size, streaming the weights to a second core costs more than it gains. */
enum { PART_MAX_TOKENS = 256, PART_MIN_TOKENS = 10 };

struct Network {
    Bert *bert;
    CoreLimiter *cores;
    GHashTable *heads; /* name -> Head */
    char fingerprint[HASH_SIZE];
};

typedef struct {
    float *values;
    size_t count;
} Head;

typedef struct {
    const Bert *bert;
    const Batch *batch;
    NetworkOutput output;
    const size_t *bounds; /* part i is sequences bounds[i] up to bounds[i + 1] */
    float *result;
} Job;

static void head_free(gpointer data) {
    Head *head = data;
    g_free(head->values);
    g_free(head);
}

static bool keep_heads(Network *self, const Safetensors *adapter, GError **error) {
    for (size_t i = 0; i < safetensors_count(adapter); i++) {
        const Tensor *tensor = safetensors_at(adapter, i);
        if (!g_str_has_prefix(tensor->name, HEAD_PREFIX))
            continue;
        Head head = {safetensors_read_all(adapter, tensor, error), tensor->rows * tensor->columns};
        if (!head.values)
            return false;
        g_hash_table_insert(self->heads, g_strdup(tensor->name), g_memdup2(&head, sizeof head));
    }
    return true;
}

Network *network_load(const NetworkSource *source, CoreLimiter *cores, GError **error) {
    g_autoptr(Network) self = g_new0(Network, 1);
    self->cores = cores;
    self->heads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, head_free);
    g_autoptr(Safetensors) adapter = NULL;
    if (source->adapter) {
        adapter = safetensors_from_memory("the adapter", source->adapter, source->adapter_size, error);
        if (!adapter || !keep_heads(self, adapter, error))
            return NULL;
    }
    hash_text(source->digest, self->fingerprint);
    self->bert = bert_load(source->folder, adapter, source->cached ? self->fingerprint : NULL, cores, error);
    return self->bert ? g_steal_pointer(&self) : NULL;
}

void network_free(Network *self) {
    g_clear_pointer(&self->bert, bert_free);
    g_hash_table_unref(self->heads);
    g_free(self);
}

static void unit_mean(const float *states, size_t rows, size_t width, float *out) {
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < width; i++)
            out[i] += states[row * width + i];
    float squares = FLT_MIN;
    for (size_t i = 0; i < width; i++)
        squares += out[i] * out[i];
    float inverse = 1 / sqrtf(squares);
    for (size_t i = 0; i < width; i++)
        out[i] *= inverse;
}

static bool run_part(void *data, size_t part, Workspace *workspace, GError **error) {
    const Job *job = data;
    size_t first = job->bounds[part], end = job->bounds[part + 1], width = job->bert->width;
    const float *states = forward(job->bert, job->batch, first, end, workspace, error);
    if (!states)
        return false;
    for (size_t s = first; s < end; s++) {
        Sequence sequence = batch_sequence(job->batch, s);
        size_t rows = sequence.length;
        float *out = job->result + (job->output == NETWORK_TOKENS ? sequence.offset : s) * width;
        if (job->output == NETWORK_MEAN)
            unit_mean(states, rows, width, out);
        else
            memcpy(out, states, rows * width * sizeof(float));
        states += rows * width;
    }
    return true;
}

/* Cuts a batch between sequences into parts of about equal size: one for each core, if none is then too
 * large or too small. Returns the first sequence of each part, and then the batch's size. */
static GArray *divide(const Batch *batch, size_t cores) {
    size_t tokens = batch_token_count(batch), size = batch_size(batch);
    size_t rounds = tokens / (cores * PART_MAX_TOKENS) + 1;
    size_t parts = CLAMP(tokens / PART_MIN_TOKENS, 1, rounds * cores);
    GArray *bounds = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t s = 0, current = SIZE_MAX; s < size; s++) {
        Sequence sequence = batch_sequence(batch, s);
        size_t part = (sequence.offset + sequence.length / 2) * parts / tokens;
        if (part != current)
            g_array_append_val(bounds, s);
        current = part;
    }
    g_array_append_val(bounds, size);
    return bounds;
}

float *network_run(const Network *self, const Batch *batch, NetworkOutput output, Priority priority,
                   GError **error) {
    size_t rows = output == NETWORK_TOKENS ? batch_token_count(batch) : batch_size(batch);
    g_autofree float *result = g_new0(float, MAX(rows, 1) * self->bert->width);
    g_autoptr(GArray) bounds = divide(batch, core_limiter_for_one_job(self->cores));
    Job job = {self->bert, batch, output, &g_array_index(bounds, size_t, 0), result};
    if (!core_limiter_run(self->cores, priority, run_part, &job, bounds->len - 1, error))
        return NULL;
    return g_steal_pointer(&result);
}

size_t network_width(const Network *self) {
    return self->bert->width;
}

size_t network_vocabulary_size(const Network *self) {
    return self->bert->vocabulary;
}

const char *network_fingerprint(const Network *self) {
    return self->fingerprint;
}

const float *network_head(const Network *self, const char *name, size_t *count) {
    const Head *head = g_hash_table_lookup(self->heads, name);
    if (count)
        *count = head ? head->count : 0;
    return head ? head->values : NULL;
}
