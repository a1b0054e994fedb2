#include "encoder/kernels/kernels.h"

#define LANES 4
#define TARGET

typedef uint8_t Bytes __attribute__((vector_size(LANES)));

#define SELECT(mask, a, b) ((Vector)(((mask) & (Words)(a)) | (~(mask) & (Words)(b))))
#define FMA(a, b, c) ((a) * (b) + (c))
#define LARGER(a, b) SELECT((a) > (b), a, b)
#define SMALLER(a, b) SELECT((a) < (b), a, b)
#define LOW_BYTES(a) __builtin_convertvector(a, Bytes)
#include "encoder/kernels/body.h"

const Kernels kernels_portable = KERNELS("portable");
