#include "encoder/forward.h"

#include <math.h>
#include <string.h>

enum { QUERY_ROWS = 16 }; /* scored at once, so that scores stay in the first-level cache */

/* One core's share of a stage. */
typedef struct {
    const Forward *whole;
    const Bert *bert;
    size_t top, rows;
    Workspace *workspace;
    float *states, *context; /* [rows, width] */
} Share;

/* A sequence, and those of its tokens that are in a Share. */
typedef struct {
    Sequence sequence;
    size_t start;    /* its first token's row in the whole */
    size_t from, to; /* within it; none if `from` is not below `to` */
} Overlap;

static Overlap overlap_of(const Share *share, size_t index) {
    const Forward *whole = share->whole;
    Sequence sequence = batch_sequence(whole->batch, index);
    size_t start = sequence.offset - batch_sequence(whole->batch, whole->first).offset;
    return (Overlap){sequence, start, MAX(share->top, start) - start,
                     CLAMP(share->top + share->rows, start, start + sequence.length) - start};
}

static bool embed(const Share *share, GError **error) {
    const Bert *bert = share->bert;
    size_t width = bert->width;
    float *row = share->states;
    const float *positions = bert->positions + (bert->sinks ? width : 0); /* the first is [CLS]'s */
    for (size_t s = share->whole->first; s < share->whole->end; s++) {
        Overlap own = overlap_of(share, s);
        for (size_t t = own.from; t < own.to; t++, row += width) {
            if (!safetensors_read(bert->file, bert->words, own.sequence.tokens[t].id, 1, row, error))
                return false;
            for (size_t i = 0; i < width; i++)
                row[i] += bert->types[i];
            share->workspace->kernels->add_norm(row, positions + t * width, width, &bert->embedding_norm);
        }
    }
    return true;
}

/* One head's attention. `head` points at its columns of the sequence's queries; its keys and values are one
 * and two widths further on. `sinks`, unless NULL, points at its columns of their keys. */
static void attend_head(const Share *share, float *head, float *sinks, Overlap own, float *out) {
    const Kernels *kernels = share->workspace->kernels;
    size_t width = share->bert->width, stride = 3 * width, size = width / share->bert->heads;
    size_t length = own.sequence.length, count = length + (sinks ? SPECIAL_TOKENS : 0);
    size_t padded = (count + KERNEL_BLOCK - 1) / KERNEL_BLOCK * KERNEL_BLOCK;
    Rows keys = {workspace_buffer(share->workspace, BUFFER_KEYS, size * padded * sizeof(float)), padded};
    Rows scores = {workspace_buffer(share->workspace, BUFFER_SCORES, QUERY_ROWS * padded * sizeof(float)),
                   padded};
    Rows values = {head + 2 * width, stride};
    float scale = 1 / sqrtf((float)size);

    if (padded - length >= KERNEL_BLOCK) /* the sinks begin a block that the keys would not clear */
        memset(keys.values, 0, size * padded * sizeof(float));
    kernels->transpose((Rows){head + width, stride}, length, size, keys);
    for (size_t sink = 0; sinks && sink < SPECIAL_TOKENS; sink++)
        for (size_t i = 0; i < size; i++)
            keys.values[i * padded + length + sink] = sinks[sink * 2 * width + i];
    for (size_t top = own.from; top < own.to; top += QUERY_ROWS) {
        size_t rows = MIN(own.to - top, QUERY_ROWS);
        Rows context = {out + (top - own.from) * width, width};
        kernels->product((Rows){head + top * stride, stride}, keys, scores, rows, size, count, false);
        for (size_t i = 0; i < rows; i++)
            kernels->softmax(scores.values + i * padded, count, scale);
        kernels->product(scores, values, context, rows, length, size, false);
        if (sinks)
            kernels->product((Rows){scores.values + length, padded}, (Rows){sinks + width, 2 * width},
                             context, rows, SPECIAL_TOKENS, size, true);
    }
}

/* Fills `context`. */
static void attend(const Share *share, size_t layer) {
    const Bert *bert = share->bert;
    size_t width = bert->width, size = width / bert->heads;
    float *sinks = bert->sinks ? bert->sinks + layer * SPECIAL_TOKENS * 2 * width : NULL;
    for (size_t s = share->whole->first; s < share->whole->end; s++) {
        Overlap own = overlap_of(share, s);
        for (size_t column = 0; own.from < own.to && column < width; column += size)
            attend_head(share, share->whole->projections[layer % 2] + own.start * 3 * width + column,
                        sinks ? sinks + column : NULL, own,
                        share->context + (own.start + own.from - share->top) * width + column);
    }
}

static void add_norm(const Share *share, float *states, size_t rows, const Norm *norm) {
    size_t width = share->bert->width;
    for (size_t i = 0; i < rows; i++)
        share->workspace->kernels->add_norm(states + i * width, share->context + i * width, width, norm);
}

/* A tile at a time, so that the wide activations never leave the cache. */
static void feed_forward(const Share *share, const Layer *layer) {
    float *wide =
        workspace_buffer(share->workspace, BUFFER_WIDE, LINEAR_MAX_ROWS * share->bert->inner * sizeof(float));
    for (size_t top = 0; top < share->rows; top += LINEAR_MAX_ROWS) {
        size_t rows = MIN(share->rows - top, LINEAR_MAX_ROWS);
        float *states = share->states + top * share->bert->width;
        linear_apply(&layer->expand, states, rows, true, wide, share->workspace);
        linear_apply(&layer->contract, wide, rows, false, share->context, share->workspace);
        add_norm(share, states, rows, &layer->output_norm);
    }
}

static void finish_layer(const Share *share, size_t index) {
    const Layer *layer = &share->bert->layers[index];
    attend(share, index);
    linear_apply(&layer->attention_out, share->context, share->rows, false, share->context, share->workspace);
    add_norm(share, share->states, share->rows, &layer->attention_norm);
    if (layer->feeds_forward) {
        feed_forward(share, layer);
    } else {
        memset(share->context, 0, share->rows * share->bert->width * sizeof(float));
        add_norm(share, share->states, share->rows, &layer->output_norm);
    }
}

size_t forward_tokens(const Forward *self) {
    Sequence last = batch_sequence(self->batch, self->end - 1);
    return last.offset + last.length - batch_sequence(self->batch, self->first).offset;
}

size_t forward_stages(const Bert *bert) {
    return bert->layer_count + 1;
}

bool forward_stage(const Forward *self, size_t stage, size_t top, size_t rows, Workspace *workspace,
                   GError **error) {
    const Bert *bert = self->bert;
    float *context = workspace_buffer(workspace, BUFFER_CONTEXT, rows * bert->width * sizeof(float));
    Share share = {self, bert, top, rows, workspace, self->states + top * bert->width, context};
    if (stage > 0)
        finish_layer(&share, stage - 1);
    else if (!embed(&share, error))
        return false;
    if (stage < bert->layer_count)
        linear_apply(&bert->layers[stage].query_key_value, share.states, rows, false,
                     self->projections[stage % 2] + top * 3 * bert->width, workspace);
    return true;
}
