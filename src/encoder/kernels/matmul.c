#include "encoder/kernels/matmul.h"

#ifndef MATMUL_NEON
#include "base/error.h"

#include <dnnl.h>
#include <dnnl_debug.h>

enum { ROW_STEP = 4, ALIGNMENT = 64 };

/* oneDNN 3 made memory descriptors opaque and dropped operation descriptors. */
#if DNNL_VERSION_MAJOR >= 3
typedef struct dnnl_memory_desc Layout;

static Layout *layout_new(size_t rows, size_t columns, dnnl_data_type_t type, dnnl_format_tag_t order) {
    Layout *layout = NULL;
    dnnl_dims_t dims = {(dnnl_dim_t)rows, (dnnl_dim_t)columns};
    dnnl_memory_desc_create_with_tag(&layout, 2, dims, type, order);
    return layout;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, dnnl_memory_desc_destroy)

static dnnl_status_t describe(dnnl_primitive_desc_t *description, dnnl_engine_t engine, const Layout *in,
                              const Layout *weights, const Layout *out, dnnl_primitive_attr_t attributes) {
    return dnnl_matmul_primitive_desc_create(description, engine, in, weights, NULL, out, attributes);
}
#else
typedef dnnl_memory_desc_t Layout;

static Layout *layout_new(size_t rows, size_t columns, dnnl_data_type_t type, dnnl_format_tag_t order) {
    Layout *layout = g_new0(Layout, 1);
    dnnl_dims_t dims = {(dnnl_dim_t)rows, (dnnl_dim_t)columns};
    dnnl_memory_desc_init_by_tag(layout, 2, dims, type, order);
    return layout;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, g_free)

static dnnl_status_t describe(dnnl_primitive_desc_t *description, dnnl_engine_t engine, const Layout *in,
                              const Layout *weights, const Layout *out, dnnl_primitive_attr_t attributes) {
    dnnl_matmul_desc_t operation;
    dnnl_status_t status = dnnl_matmul_desc_init(&operation, in, weights, NULL, out);
    if (status != dnnl_success)
        return status;
    return dnnl_primitive_desc_create(description, &operation, attributes, engine, NULL);
}
#endif

typedef struct dnnl_primitive_desc Description;
typedef struct dnnl_primitive Primitive;
typedef struct dnnl_memory Memory;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Description, dnnl_primitive_desc_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Primitive, dnnl_primitive_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memory, dnnl_memory_destroy)

enum { ARG_IN, ARG_WEIGHTS, ARG_OUT, ARG_SCRATCH, ARG_COUNT };

/* The kernel for one shape. Its arguments are pointed at the caller's buffers for each run. */
typedef struct {
    size_t inputs, outputs, rows;
    Primitive *primitive;
    dnnl_exec_arg_t args[ARG_COUNT];
} Plan;

struct Matmul {
    dnnl_engine_t engine; /* this and the next two are made on first use */
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes;
    GPtrArray *plans;
    void *scratch; /* ours, because oneDNN's own is tied to the thread that made the primitive */
    size_t scratch_size;
};

static bool check(dnnl_status_t status, GError **error) {
    return status == dnnl_success ||
           fail(error, SB_ERROR_FAILED, "oneDNN failed: %s", dnnl_status2str(status));
}

static void plan_free(gpointer data) {
    Plan *plan = data;
    for (size_t i = 0; i < ARG_COUNT; i++)
        g_clear_pointer(&plan->args[i].memory, dnnl_memory_destroy);
    g_clear_pointer(&plan->primitive, dnnl_primitive_destroy);
    g_free(plan);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

Matmul *matmul_new(void) {
    Matmul *self = g_new0(Matmul, 1);
    self->plans = g_ptr_array_new_with_free_func(plan_free);
    return self;
}

void matmul_free(Matmul *self) {
    g_ptr_array_unref(self->plans);
    g_clear_pointer(&self->attributes, dnnl_primitive_attr_destroy);
    g_clear_pointer(&self->stream, dnnl_stream_destroy);
    g_clear_pointer(&self->engine, dnnl_engine_destroy);
    g_aligned_free(self->scratch);
    g_free(self);
}

#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
void omp_set_num_threads(int count); /* omp.h is not installed with every compiler */
#endif

static bool prepare(Matmul *self, GError **error) {
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP
    /* The setting is per thread. Without it, every thread that searches would get its own team. */
    omp_set_num_threads(1);
#endif
    if (self->attributes)
        return true;
    return (self->engine || check(dnnl_engine_create(&self->engine, dnnl_cpu, 0), error)) &&
           (self->stream ||
            check(dnnl_stream_create(&self->stream, self->engine, dnnl_stream_default_flags), error)) &&
           check(dnnl_primitive_attr_create(&self->attributes), error) &&
           check(dnnl_primitive_attr_set_scratchpad_mode(self->attributes, dnnl_scratchpad_mode_user), error);
}

static Description *describe_shape(const Matmul *self, size_t inputs, size_t outputs, size_t rows,
                                   const Layout *weights, GError **error) {
    g_autoptr(Layout) in = layout_new(rows, inputs, dnnl_u8, dnnl_ab);
    g_autoptr(Layout) out = layout_new(rows, outputs, dnnl_s32, dnnl_ab);
    Description *description = NULL;
    dnnl_status_t status = describe(&description, self->engine, in, weights, out, self->attributes);
    return check(status, error) ? description : NULL;
}

/* oneDNN picks the weights' layout for a full tile, and smaller tiles are made to use it too. */
static Description *describe_full_tile(const Matmul *self, size_t inputs, size_t outputs, GError **error) {
    g_autoptr(Layout) any = layout_new(inputs, outputs, dnnl_s8, dnnl_format_tag_any);
    return describe_shape(self, inputs, outputs, MATMUL_MAX_ROWS, any, error);
}

static const Layout *weights_layout(const Description *description) {
    return dnnl_primitive_desc_query_md(description, dnnl_query_weights_md, 0);
}

static bool reorder(const Matmul *self, const Layout *from_layout, const void *from, const Layout *to_layout,
                    void *to, GError **error) {
    g_autoptr(Description) description = NULL;
    g_autoptr(Primitive) primitive = NULL;
    g_autoptr(Memory) source = NULL;
    g_autoptr(Memory) target = NULL;
    dnnl_engine_t cpu = self->engine;
    if (!check(dnnl_reorder_primitive_desc_create(&description, from_layout, cpu, to_layout, cpu, NULL),
               error) ||
        !check(dnnl_primitive_create(&primitive, description), error) ||
        !check(dnnl_memory_create(&source, from_layout, cpu, (void *)from), error) ||
        !check(dnnl_memory_create(&target, to_layout, cpu, to), error))
        return false;
    dnnl_exec_arg_t args[] = {{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, target}};
    return check(dnnl_primitive_execute(primitive, self->stream, 2, args), error) &&
           check(dnnl_stream_wait(self->stream), error);
}

void *matmul_pack(Matmul *self, const int8_t *weights, size_t inputs, size_t outputs, GError **error) {
    if (!prepare(self, error))
        return NULL;
    g_autoptr(Description) tile = describe_full_tile(self, inputs, outputs, error);
    if (!tile)
        return NULL;
    g_autoptr(Layout) plain = layout_new(inputs, outputs, dnnl_s8, dnnl_ba);
    void *packed = g_aligned_alloc(1, dnnl_memory_desc_get_size(weights_layout(tile)), ALIGNMENT);
    if (!reorder(self, plain, weights, weights_layout(tile), packed, error))
        g_clear_pointer(&packed, g_aligned_free);
    return packed;
}

static bool bind_args(Matmul *self, Plan *plan, const Description *description, GError **error) {
    static const struct {
        int arg;
        dnnl_query_t query;
    } args[ARG_COUNT] = {
        [ARG_IN] = {DNNL_ARG_SRC, dnnl_query_src_md},
        [ARG_WEIGHTS] = {DNNL_ARG_WEIGHTS, dnnl_query_weights_md},
        [ARG_OUT] = {DNNL_ARG_DST, dnnl_query_dst_md},
        [ARG_SCRATCH] = {DNNL_ARG_SCRATCHPAD, dnnl_query_scratchpad_md},
    };
    for (size_t i = 0; i < ARG_COUNT; i++) {
        const Layout *layout = dnnl_primitive_desc_query_md(description, args[i].query, 0);
        plan->args[i].arg = args[i].arg;
        if (!check(dnnl_memory_create(&plan->args[i].memory, layout, self->engine, NULL), error))
            return false;
        size_t size = dnnl_memory_desc_get_size(layout);
        if (i == ARG_SCRATCH && size > self->scratch_size) {
            g_aligned_free(self->scratch);
            self->scratch = g_aligned_alloc(1, size, ALIGNMENT);
            self->scratch_size = size;
        }
    }
    return true;
}

static Plan *plan_new(Matmul *self, size_t inputs, size_t outputs, size_t rows, GError **error) {
    g_autoptr(Description) tile = describe_full_tile(self, inputs, outputs, error);
    if (!tile)
        return NULL;
    g_autoptr(Description) description =
        describe_shape(self, inputs, outputs, rows, weights_layout(tile), error);
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    *plan = (Plan){.inputs = inputs, .outputs = outputs, .rows = rows};
    if (!description || !check(dnnl_primitive_create(&plan->primitive, description), error) ||
        !bind_args(self, plan, description, error))
        return NULL;
    return g_steal_pointer(&plan);
}

static Plan *find_plan(Matmul *self, size_t inputs, size_t outputs, size_t rows, GError **error) {
    for (guint i = 0; i < self->plans->len; i++) {
        Plan *plan = self->plans->pdata[i];
        if (plan->rows == rows && plan->inputs == inputs && plan->outputs == outputs)
            return plan;
    }
    Plan *plan = plan_new(self, inputs, outputs, rows, error);
    if (plan)
        g_ptr_array_add(self->plans, plan);
    return plan;
}

bool matmul_run(Matmul *self, const void *packed, size_t inputs, size_t outputs, const uint8_t *in,
                size_t rows, int32_t *out, GError **error) {
    g_assert(rows > 0 && rows <= MATMUL_MAX_ROWS);
    if (!prepare(self, error))
        return false;
    Plan *plan = find_plan(self, inputs, outputs, (rows + ROW_STEP - 1) / ROW_STEP * ROW_STEP, error);
    if (!plan)
        return false;
    const void *buffers[ARG_COUNT] = {in, packed, out, self->scratch};
    for (size_t i = 0; i < ARG_COUNT; i++)
        if (!check(dnnl_memory_set_data_handle(plan->args[i].memory, (void *)buffers[i]), error))
            return false;
    return check(dnnl_primitive_execute(plan->primitive, self->stream, ARG_COUNT, plan->args), error) &&
           check(dnnl_stream_wait(self->stream), error);
}
#endif
