#include "encoder/forward.h"

#include <math.h>
#include <string.h>

enum { QUERY_ROWS = 16 }; /* scored at once, so that scores stay in the first-level cache */

typedef struct {
    const Bert *bert;
    const Batch *batch;
    size_t first, end; /* sequences */
    size_t rows;       /* their tokens */
    Workspace *workspace;
    float *states, *context; /* [rows, width] */
    float *wide;             /* see BUFFER_WIDE */
} Pass;

static bool embed(const Pass *pass, GError **error) {
    const Bert *bert = pass->bert;
    size_t width = bert->width;
    float *row = pass->states;
    for (size_t s = pass->first; s < pass->end; s++) {
        Sequence sequence = batch_sequence(pass->batch, s);
        for (size_t t = 0; t < sequence.length; t++, row += width) {
            if (!safetensors_read(bert->file, bert->words, sequence.tokens[t].id, 1, row, error))
                return false;
            for (size_t i = 0; i < width; i++)
                row[i] += bert->types[i];
            pass->workspace->kernels->add_norm(row, bert->positions + t * width, width,
                                               &bert->embedding_norm);
        }
    }
    return true;
}

/* One head's attention over a sequence. `head` points at its columns of the
 * queries; its keys and values are one and two widths further on. */
static void attend_head(const Pass *pass, float *head, size_t length, float *out) {
    const Kernels *kernels = pass->workspace->kernels;
    size_t width = pass->bert->width, stride = 3 * width, size = width / pass->bert->heads;
    size_t padded = (length + KERNEL_BLOCK - 1) / KERNEL_BLOCK * KERNEL_BLOCK;
    Rows keys = {workspace_buffer(pass->workspace, BUFFER_KEYS, size * padded * sizeof(float)), padded};
    Rows scores = {workspace_buffer(pass->workspace, BUFFER_SCORES, QUERY_ROWS * padded * sizeof(float)),
                   padded};
    Rows values = {head + 2 * width, stride};
    float scale = 1 / sqrtf((float)size);

    kernels->transpose((Rows){head + width, stride}, length, size, keys);
    for (size_t top = 0; top < length; top += QUERY_ROWS) {
        size_t rows = MIN(length - top, QUERY_ROWS);
        kernels->product((Rows){head + top * stride, stride}, keys, scores, rows, size, padded, false);
        for (size_t i = 0; i < rows; i++)
            kernels->softmax(scores.values + i * padded, length, scale);
        kernels->product(scores, values, (Rows){out + top * width, width}, rows, length, size, false);
    }
}

/* Fills `context`. */
static void attend(const Pass *pass) {
    size_t width = pass->bert->width, size = width / pass->bert->heads, row = 0;
    for (size_t s = pass->first; s < pass->end; s++) {
        size_t length = batch_sequence(pass->batch, s).length;
        for (size_t column = 0; column < width; column += size)
            attend_head(pass, pass->wide + row * 3 * width + column, length,
                        pass->context + row * width + column);
        row += length;
    }
}

static void add_norm(const Pass *pass, float *states, const float *addends, size_t rows, const Norm *norm) {
    size_t width = pass->bert->width;
    for (size_t i = 0; i < rows; i++)
        pass->workspace->kernels->add_norm(states + i * width, addends + i * width, width, norm);
}

/* A tile at a time, so that the wide activations never leave the cache. */
static void feed_forward(const Pass *pass, const Layer *layer) {
    for (size_t top = 0; top < pass->rows; top += LINEAR_MAX_ROWS) {
        size_t rows = MIN(pass->rows - top, LINEAR_MAX_ROWS);
        float *states = pass->states + top * pass->bert->width;
        linear_apply(&layer->expand, states, rows, true, pass->wide, pass->workspace);
        linear_apply(&layer->contract, pass->wide, rows, false, pass->context, pass->workspace);
        add_norm(pass, states, pass->context, rows, &layer->output_norm);
    }
}

static void run_layer(const Pass *pass, const Layer *layer) {
    linear_apply(&layer->query_key_value, pass->states, pass->rows, false, pass->wide, pass->workspace);
    attend(pass);
    linear_apply(&layer->attention_out, pass->context, pass->rows, false, pass->context, pass->workspace);
    add_norm(pass, pass->states, pass->context, pass->rows, &layer->attention_norm);
    feed_forward(pass, layer);
}

const float *forward(const Bert *bert, const Batch *batch, size_t first, size_t end, Workspace *workspace,
                     GError **error) {
    Sequence last = batch_sequence(batch, end - 1);
    size_t rows = last.offset + last.length - batch_sequence(batch, first).offset;
    size_t wide = MAX(rows * 3 * bert->width, LINEAR_MAX_ROWS * bert->inner);
    Pass pass = {
        .bert = bert,
        .batch = batch,
        .first = first,
        .end = end,
        .rows = rows,
        .workspace = workspace,
        .states = workspace_buffer(workspace, BUFFER_STATES, rows * bert->width * sizeof(float)),
        .context = workspace_buffer(workspace, BUFFER_CONTEXT, rows * bert->width * sizeof(float)),
        .wide = workspace_buffer(workspace, BUFFER_WIDE, wide * sizeof(float)),
    };
    if (!embed(&pass, error))
        return NULL;
    for (size_t i = 0; i < bert->layer_count; i++)
        run_layer(&pass, &bert->layers[i]);
    return pass.states;
}
