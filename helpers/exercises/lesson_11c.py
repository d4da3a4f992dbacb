"""Exercises of lesson 11c, tensor cores by hand."""

import re

import numpy as np

from helpers.checking import Case, Exercise, Input, Mistake, Output, rules
from warpcheck.trace.cuda_cpp.source import without_comments


def relu_solution():
    """ReLU treats each element alike, so a lane can apply it to its own totals without knowing
    where in the tile they belong. A bias for each column could not be added like that.

    The ReLU comes after the whole depth has been added up, and before the store. `out` is
    `float32`, so the fragment can go straight there: its rows are `cols` apart.
    """
    import cupy as cp
    import numpy as np

    from helpers.compilers.cuda_cpp import options_for

    source = r"""
    #include <mma.h>
    using namespace nvcuda;

    extern "C" __global__
    void relu_layer(const half* a, const half* b, float* out, int depth, int cols) {
        int top = blockIdx.x / (cols / 16) * 16, left = blockIdx.x % (cols / 16) * 16;
        wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
        wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> y;
        wmma::fragment<wmma::accumulator, 16, 16, 16, float> totals;
        wmma::fill_fragment(totals, 0.0f);
        for (int k = 0; k < depth; k += 16) {  // the lesson's `product`, written out
            wmma::load_matrix_sync(x, a + top * depth + k, depth);
            wmma::load_matrix_sync(y, b + k * cols + left, cols);
            wmma::mma_sync(totals, x, y, totals);
        }
        for (int i = 0; i < totals.num_elements; i++) totals.x[i] = fmaxf(totals.x[i], 0.0f);
        wmma::store_matrix_sync(out + top * cols + left, totals, cols, wmma::mem_row_major);
    }
    """
    relu_kernel = cp.RawKernel(source, "relu_layer", tuple(options_for(source)))

    def relu_layer(a, b, out):
        relu_kernel((out.size // 256,), (32,), (a, b, out, *map(np.int32, b.shape)))

    return relu_layer


def relu_case(down, deep, across):
    rows, depth, cols = 16 * down, 16 * deep, 16 * across
    a, b = Input((rows, depth), "float16"), Input((depth, cols), "float16")
    return Case(a=a, b=b, out=Output((rows, cols)))


RELU = Exercise(
    id="wmma_relu",
    title="Fuse a ReLU",
    language="cupy",
    cases=[relu_case(*tiles) for tiles in [(1, 1, 1), (1, 2, 3), (3, 4, 2)]],
    any_size=relu_case,
    reference=lambda a, b: np.maximum(a @ b, 0),
    tolerance=1e-3,
    rules=[
        rules.ptx_has(
            r"mma\.sync", "The tensor cores are not used. Let `product` do the multiplying."
        )
    ],
    mistakes=[
        Mistake(
            "no_relu",
            lambda a, b: a @ b,
            "That is the plain product. Replace each negative total by zero before the store.",
        )
    ],
    hints=[
        "There are three steps: `product`, a loop over `totals.x`, and `store_matrix_sync`.",
        "`fmaxf(x, 0.0f)` is the ReLU. Each lane applies it to every element of `totals.x`.",
        "The tile's corner is at `out + top * cols + left`, and its rows are `cols` apart.",
    ],
    solution=relu_solution,
)


def narrow_solution():
    """A row is 64 bytes, so two rows go once round the banks. Rows 0, 2, 4 and 6 of a square all
    start in one bank, and rows 1, 3, 5 and 7 in another: four wavefronts.

    The rows that collide must flip `chunk` in four different ways, and `row / 2 % 4` numbers them
    from 0 to 3. It is less than 4, so a chunk stays in its own row. A swizzle always depends on the
    width of the tile like this.
    """
    import cupy as cp
    import numpy as np

    from helpers.compilers.cuda_cpp import options_for

    source = r"""
    #include <cuda_fp16.h>
    __device__ int narrow_place(int row, int chunk) {
        return 32 * row + 8 * (chunk ^ (row / 2 % 4));
    }

    extern "C" __global__ void flip(const half* a, half* out, int rows) {
        __shared__ __align__(128) half tile[32 * 32];
        int lane = threadIdx.x, top = 32 * blockIdx.x;
        for (int i = lane; i < 128; i += 32)
            *(uint4*)(tile + narrow_place(i / 4, i % 4)) = *(const uint4*)(a + 32 * top + 8 * i);
        __syncwarp();
        for (int chunk = 0; chunk < 4; chunk++) {
            unsigned pairs[4], from = __cvta_generic_to_shared(tile + narrow_place(lane, chunk));
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3]) : "r"(from));
            half* to = out + (8 * chunk + lane / 4) * rows + top + lane % 4 * 2;
            for (int i = 0; i < 4; i++) *(unsigned*)(to + 8 * i) = pairs[i];
        }
    }
    """
    flip_kernel = cp.RawKernel(source, "flip", tuple(options_for(source)))

    def flip(a, out):
        flip_kernel((a.shape[0] // 32,), (32,), (a, out, np.int32(a.shape[0])))

    return flip


def narrow_case(tiles):
    return Case(a=Input((32 * tiles, 32), "float16"), out=Output((32, 32 * tiles), "float16"))


NARROW = Exercise(
    id="swizzle_narrow_tile",
    title="Swizzle a narrow tile",
    language="cupy",
    task="speed",
    cases=[narrow_case(tiles) for tiles in (1, 2, 5, 67)],
    any_size=narrow_case,
    reference=lambda a: a.T,
    rules=[
        rules.ptx_has(r"ldmatrix\.sync", "Keep reading the tile with `ldmatrix_trans`."),
        rules.at_most(
            "shared_load_wavefronts",
            lambda a: a.size // 64,
            "A square's eight chunks must cover all 32 banks. Rows that are two apart start in "
            "the same bank, so they must put a chunk in different positions.",
        ),
    ],
    hints=[
        "The banks go round once in 128 bytes. How many of these rows is that?",
        "Rows 0, 2, 4 and 6 collide. XOR `chunk` with a number from 0 to 3 that tells them apart.",
        "`row / 2` counts the pairs of rows. Keep it below 4, or the chunk leaves its row.",
    ],
    solution=narrow_solution,
)


def waits_solution():
    """The barrier came before the wait. A thread adds up values that other threads copied, and
    its own wait says nothing about theirs. So all must wait first, and then meet at the barrier.

    The commit was inside the `if`. On the last step the newest group was then the very one that is
    read, and the wait let it stay pending. With an empty group for each step beyond the end, the
    group that we need is always the second newest.
    """
    import cupy as cp
    import numpy as np

    from helpers.compilers.cuda_cpp import options_for

    source = r"""
    #include <cuda_pipeline.h>
    __device__ void ask(float ring[3][256], const float* x, int step, int steps) {
        int at = 4 * threadIdx.x;
        if (step < steps) __pipeline_memcpy_async(&ring[step % 3][at], x + 256 * step + at, 16);
        __pipeline_commit();
    }

    extern "C" __global__ void column_sums(const float* x, float* out, int steps) {
        __shared__ __align__(16) float ring[3][256];
        x += 256 * steps * blockIdx.x;
        float total = 0;
        for (int step = 0; step < 2; step++) ask(ring, x, step, steps);
        for (int step = 0; step < steps; step++) {
            __pipeline_wait_prior(1);
            __syncthreads();
            ask(ring, x, step + 2, steps);
            for (int row = 0; row < 4; row++) total += ring[step % 3][64 * row + threadIdx.x];
        }
        out[64 * blockIdx.x + threadIdx.x] = total;
    }
    """
    columns_kernel = cp.RawKernel(source, "column_sums", tuple(options_for(source)))

    def column_sums(x, out):
        columns_kernel((x.shape[0],), (64,), (x, out, np.int32(x.shape[1] // 4)))

    return column_sums


def waits_case(matrices, steps):
    return Case(x=Input((matrices, 4 * steps, 64)), out=Output((matrices, 64)))


def keeps_a_group_in_flight(run):
    """This reads the C++, since a T4's PTX has neither the copies nor the waits."""
    code = without_comments("\n".join(launch.source for launch in run.launches))
    copies = re.search(r"__pipeline_memcpy_async|cp\.async\.c[ag]", code)
    if copies and re.search(r"__pipeline_wait_prior\s*\((?!\s*0\s*\))|wait_group +[^0 ]", code):
        return None
    return (
        "The sums are right, but no copy is in flight during a wait. Keep the asynchronous "
        "copies and `__pipeline_wait_prior(1)`, and see that there is always a newer group."
    )


WAITS = Exercise(
    id="repair_async_waits",
    title="Repair the waits",
    language="cupy",
    task="repair",
    cases=[waits_case(*size) for size in [(1, 1), (1, 2), (2, 4), (3, 7)]],
    any_size=waits_case,
    reference=lambda x: x.sum(axis=1),
    rules=[rules.Rule("no_overlap", keeps_a_group_in_flight)],
    hints=[
        "Count the groups on the last step. Which is the newest, and which one is read?",
        "Whose copies does a thread wait for, and whose does it read?",
        "Commit on every call of `ask`, even with nothing to copy. Put the barrier after the wait.",
    ],
    solution=waits_solution,
)
