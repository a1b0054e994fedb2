#include "encoder/network.h"

#include "base/hash.h"
#include "encoder/forward.h"

#include <stdatomic.h>
#include <string.h>

/* A part of this many tokens takes a core a few milliseconds, which is how long a search can wait behind
 * indexing. Below the lesser size, streaming the weights to a second core costs more than it gains. */
enum { PART_MAX_TOKENS = 256, PART_MIN_TOKENS = 6, SPIN_MICROS = 200 };

struct Network {
    Bert *bert;
    CoreLimiter *cores;
    const Kernels *kernels;
    GHashTable *heads; /* name -> Head */
    char fingerprint[HASH_SIZE];
};

typedef struct {
    float *values;
    size_t count;
    Rows transposed; /* empty unless the kernels can multiply by it */
} Head;

typedef struct {
    Forward whole;
    const size_t *bounds; /* when run apart, part i is sequences bounds[i] up to bounds[i + 1] */
    size_t shares;        /* when run in step, each stage is this many parts */
    atomic_size_t ended;  /* of those */
} Job;

static void head_free(gpointer data) {
    Head *head = data;
    g_free(head->values);
    g_free(head->transposed.values);
    g_free(head);
}

static bool keep_heads(Network *self, const Safetensors *adapter, GError **error) {
    for (size_t i = 0; i < safetensors_count(adapter); i++) {
        const Tensor *tensor = safetensors_at(adapter, i);
        if (!g_str_has_prefix(tensor->name, HEAD_PREFIX))
            continue;
        Head head = {.values = safetensors_read_all(adapter, tensor, error),
                     .count = tensor->rows * tensor->columns};
        if (!head.values)
            return false;
        if (tensor->rows % KERNEL_BLOCK == 0 && tensor->columns % KERNEL_BLOCK == 0) {
            head.transposed = (Rows){g_new(float, head.count), tensor->rows};
            self->kernels->transpose((Rows){head.values, tensor->columns}, tensor->rows, tensor->columns,
                                     head.transposed);
        }
        g_hash_table_insert(self->heads, g_strdup(tensor->name), g_memdup2(&head, sizeof head));
    }
    return true;
}

Network *network_load(const NetworkSource *source, CoreLimiter *cores, GError **error) {
    g_autoptr(Network) self = g_new0(Network, 1);
    self->cores = cores;
    self->kernels = kernels_select();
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

static bool run_sequences(void *data, size_t part, Workspace *workspace, GError **error) {
    const Job *job = data;
    Forward own = job->whole;
    size_t width = own.bert->width;
    own.first = job->bounds[part];
    own.end = job->bounds[part + 1];
    own.states += batch_sequence(own.batch, own.first).offset * width;
    size_t rows = forward_tokens(&own);
    own.projections[0] = own.projections[1] =
        workspace_buffer(workspace, BUFFER_PROJECTIONS, rows * 3 * width * sizeof(float));
    for (size_t stage = 0; stage < forward_stages(own.bert); stage++)
        if (!forward_stage(&own, stage, 0, rows, workspace, error))
            return false;
    return true;
}

/* Cuts the batch between sequences, into parts of about equal size that need nothing of each other. */
static bool run_apart(const Network *self, Job *job, size_t parts, Priority priority, GError **error) {
    const Batch *batch = job->whole.batch;
    size_t tokens = batch_token_count(batch), size = batch_size(batch);
    g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t s = 0, current = SIZE_MAX; s < size; s++) {
        Sequence sequence = batch_sequence(batch, s);
        size_t part = (sequence.offset + sequence.length / 2) * parts / tokens;
        if (part != current)
            g_array_append_val(bounds, s);
        current = part;
    }
    job->bounds = &g_array_index(g_array_append_val(bounds, size), size_t, 0);
    return core_limiter_run(self->cores, priority, run_sequences, job, bounds->len - 1, error);
}

/* Parts are taken in order, so those that this waits for are running, and end sooner than a sleeping thread
 * wakes. It sleeps only if they have lost their core. */
static void await_parts(const Job *job, size_t count) {
    for (gint64 until = g_get_monotonic_time() + SPIN_MICROS; atomic_load(&job->ended) < count;)
        if (g_get_monotonic_time() > until)
            g_usleep(1);
}

static bool run_share(void *data, size_t part, Workspace *workspace, GError **error) {
    Job *job = data;
    size_t stage = part / job->shares, share = part % job->shares, tokens = forward_tokens(&job->whole);
    size_t top = share * tokens / job->shares, end = (share + 1) * tokens / job->shares;
    await_parts(job, stage * job->shares);
    bool done = forward_stage(&job->whole, stage, top, end - top, workspace, error);
    atomic_fetch_add(&job->ended, 1);
    return done;
}

/* A search is a few sequences of unlike lengths, so only equal shares of its tokens keep all cores busy. */
static bool run_in_step(const Network *self, Job *job, size_t shares, GError **error) {
    size_t size = forward_tokens(&job->whole) * 3 * self->bert->width;
    g_autofree float *projections = g_new0(float, 2 * size);
    job->whole.projections[0] = projections;
    job->whole.projections[1] = projections + size;
    job->shares = shares;
    return core_limiter_run(self->cores, PRIORITY_SEARCH, run_share, job, shares * forward_stages(self->bert),
                            error);
}

/* Fills a row of `states` for each token. */
static bool run(const Network *self, const Batch *batch, Priority priority, float *states, GError **error) {
    size_t tokens = batch_token_count(batch), cores = core_limiter_for_one_job(self->cores);
    size_t rounds = tokens / (cores * PART_MAX_TOKENS) + 1;
    size_t parts = CLAMP(tokens / PART_MIN_TOKENS, 1, rounds * cores);
    Job job = {.whole = {self->bert, batch, 0, batch_size(batch), states}};
    if (priority == PRIORITY_SEARCH && parts > 1 && tokens <= PART_MAX_TOKENS)
        return run_in_step(self, &job, parts, error);
    return !tokens || run_apart(self, &job, parts, priority, error);
}

/* Moves the rows of `inner` apart, and gives each special token the mean of its sequence. */
static void add_specials(const Batch *inner, size_t width, float *states) {
    for (size_t s = batch_size(inner); s-- > 0;) {
        Sequence own = batch_sequence(inner, s);
        float *first = states + (own.offset + s * SPECIAL_TOKENS) * width;
        memmove(first + width, states + own.offset * width, own.length * width * sizeof(float));
        states_mean(first + width, own.length, width, first);
        memcpy(first + (own.length + 1) * width, first, width * sizeof(float));
    }
}

float *network_run(const Network *self, const Batch *batch, Priority priority, GError **error) {
    g_autofree float *states = g_new0(float, MAX(batch_token_count(batch), 1) * self->bert->width);
    g_autoptr(Batch) inner = self->bert->sinks ? batch_without_specials(batch) : NULL;
    if (!run(self, inner ? inner : batch, priority, states, error))
        return NULL;
    if (inner)
        add_specials(inner, self->bert->width, states);
    return g_steal_pointer(&states);
}

void states_mean(const float *restrict states, size_t count, size_t width, float *restrict mean) {
    memset(mean, 0, width * sizeof *mean);
    for (size_t token = 0; token < count; token++)
        for (size_t i = 0; i < width; i++)
            mean[i] += states[token * width + i];
    for (size_t i = 0; count && i < width; i++)
        mean[i] /= (float)count;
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

void network_project(const Network *self, const char *name, const float *states, size_t count, float *out) {
    const Head *head = g_hash_table_lookup(self->heads, name);
    size_t width = self->bert->width, outputs = head->transposed.stride;
    g_assert(outputs * width == head->count);
    self->kernels->product((Rows){(float *)states, width}, head->transposed, (Rows){out, outputs}, count,
                           width, outputs, false);
}
