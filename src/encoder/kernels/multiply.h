/* multiply.h: Kernels.multiply, for one way of multiplying bytes. Include it after body.h, once for each way.
 *
 * Define MULTIPLY, its name; MULTIPLY_TARGET; MULTIPLY_ROWS, as many rows of two sums as the registers hold;
 * and DOT(sums, inputs, weights), which adds to each lane the products of its four pairs of bytes. If DOT
 * sums in halves of a lane, also define WIDEN(sums), which adds each lane's halves; see Kernels.narrow_sums.
 *
 * A search multiplies a few dozen rows. At that size, a general library spends as long on arranging its
 * operands and on a second pass for the floats as on the products. */

#define MULTIPLY_STEP G_PASTE(MULTIPLY, _step)
#define MULTIPLY_TILE G_PASTE(MULTIPLY, _tile)
#define MULTIPLY_INLINE \
    MULTIPLY_TARGET     \
    __attribute__((no_sanitize("thread", "address", "undefined"), always_inline)) static inline

/* Adds the products of four inputs of each row. `ahead` is fetched on the way. */
MULTIPLY_INLINE void MULTIPLY_STEP(Words sums[][2], size_t rows, const uint8_t *in, size_t inputs,
                                   const int8_t *weights, const int8_t *ahead) {
    Words first = ((const LooseWords *)weights)[0], second = ((const LooseWords *)weights)[1];
    __builtin_prefetch(ahead, 0, 2);
    if (LANES == 16)
        __builtin_prefetch(ahead + 64, 0, 2);
    UNROLL
    for (size_t r = 0; r < rows; r++) {
        int32_t four = 0;
        memcpy(&four, in + r * inputs, sizeof four);
        Words values = four - (Words){0};
        sums[r][0] = (Words)DOT(sums[r][0], values, first);
        sums[r][1] = (Words)DOT(sums[r][1], values, second);
    }
}

/* `rows` is a constant, so that the sums stay in registers. */
MULTIPLY_INLINE void MULTIPLY_TILE(const Product *p, size_t top, size_t rows, size_t column,
                                   const int8_t *weights, const int8_t *ahead) {
    Words sums[MULTIPLY_ROWS][2] = {0};
    size_t inputs = p->inputs;
    const uint8_t *in = p->in + top * inputs;
#ifdef WIDEN
    for (size_t run = 0; run < inputs; run += NARROW_RUN) {
        Words halves[MULTIPLY_ROWS][2] = {0};
        UNROLL
        for (size_t i = run; i < run + NARROW_RUN; i += 4) {
            MULTIPLY_STEP(halves, rows, in + i, inputs, weights + i * KERNEL_BLOCK, ahead + i * KERNEL_BLOCK);
            /* Else the compiler reorders the additions, and needs more registers than there are. */
            UNROLL
            for (size_t r = 0; r < rows; r++)
                __asm__ volatile("" : "+v"(halves[r][0]), "+v"(halves[r][1]));
        }
        UNROLL
        for (size_t r = 0; r < rows; r++) {
            sums[r][0] += (Words)WIDEN(halves[r][0]);
            sums[r][1] += (Words)WIDEN(halves[r][1]);
        }
    }
#else
    for (size_t i = 0; i < inputs; i += 4)
        MULTIPLY_STEP(sums, rows, in + i, inputs, weights + i * KERNEL_BLOCK, ahead + i * KERNEL_BLOCK);
#endif
    UNROLL
    for (size_t r = 0; r < rows; r++) {
        finish(p, top + r, column, sums[r][0]);
        finish(p, top + r, column + LANES, sums[r][1]);
    }
}

MULTIPLY_TARGET __attribute__((no_sanitize("thread", "address", "undefined"))) static void
MULTIPLY(const Product *product) {
    Product p = *product;
    size_t tiles = (p.rows + MULTIPLY_ROWS - 1) / MULTIPLY_ROWS, panel = p.inputs * KERNEL_BLOCK;
    for (size_t column = 0; column < p.outputs; column += (size_t)2 * LANES) {
        const int8_t *weights = p.weights + column / KERNEL_BLOCK * panel + column % KERNEL_BLOCK * 4;
        const int8_t *ahead = column + KERNEL_BLOCK < p.outputs ? weights + panel : weights;
        /* Tiles of about equal height, since one of a few rows would wait on its own sums. */
        for (size_t tile = 0, top = 0; tile < tiles; tile++) {
            size_t rows = (p.rows - top) / (tiles - tile);
            UNROLL
            for (size_t height = 1; height <= MULTIPLY_ROWS; height++)
                if (rows == height)
                    MULTIPLY_TILE(&p, top, height, column, weights, ahead);
            top += rows;
        }
    }
    if (p.gelu)
        apply_gelu(p.out, p.rows * p.outputs);
}

#undef MULTIPLY
#undef MULTIPLY_STEP
#undef MULTIPLY_TILE
#undef MULTIPLY_INLINE
#undef MULTIPLY_TARGET
#undef DOT
#undef WIDEN
