"""A padded network, a stable split, and the largest few of a row."""

import numpy as np

from helpers.checking import Case, Exercise, InOut, Input, Mistake, Output, rules


def rows_solution():
    """The spare places hold infinity, so they sort to the end, past all that we store. Zeros would
    land among the real values.

    The guard goes round the loads and the stores, and never round the sort: all 64 threads have
    pairs to compare and barriers to reach, however short the row.
    """
    import math

    from numba import cuda, float32

    @cuda.jit(device=True)
    def bitonic_sort(held, count):
        t, run = cuda.threadIdx.x, 2
        while run <= count:
            gap = run // 2
            while gap > 0:
                cuda.syncthreads()
                low = 2 * t - (t & (gap - 1))
                a, b = held[low], held[low + gap]
                if (a > b) == (low & run == 0):
                    held[low], held[low + gap] = b, a
                gap //= 2
            run *= 2
        cuda.syncthreads()

    @cuda.jit
    def sort_rows_kernel(x):
        held, row = cuda.shared.array(128, float32), cuda.blockIdx.x
        for col in range(cuda.threadIdx.x, 128, 64):
            held[col] = x[row, col] if col < x.shape[1] else float32(math.inf)
        bitonic_sort(held, 128)
        for col in range(cuda.threadIdx.x, x.shape[1], 64):
            x[row, col] = held[col]

    def sort_rows(x):
        sort_rows_kernel[x.shape[0], 64](x)

    return sort_rows


def padded_with(value):
    def gives(x):
        whole = np.pad(x, [(0, 0), (0, 128 - x.shape[1])], constant_values=value)
        return np.sort(whole)[:, : x.shape[1]]

    return gives


ROWS = Exercise(
    id="sort_short_rows",
    title="Sort rows of any length",
    language="numba",
    cases=[Case(x=InOut(shape)) for shape in [(2, 5), (3, 1), (1, 65), (2, 128)]],
    fixed_sizes={"x.shape[1]": "The task says that a row has at most 128 values."},
    reference=lambda x: np.sort(x),
    mistakes=[
        Mistake(
            "padded_with_zeros",
            padded_with(0),
            "The spare places hold zeros, which are sorted in among the row's own values.",
        ),
        Mistake(
            "padded_low",
            padded_with(-np.inf),
            "The spare places hold minus infinity, so they come first. They should come last.",
        ),
    ],
    hints=[
        "Start from `sort_block`. Each thread loads two places, `t` and `t + 64`, if the row has "
        "them. Which value sorts after every other?",
        "Fill the rest with `math.inf`, or `np.inf`. Every thread calls `bitonic_sort(held, 128)`, "
        "and then stores only the places that the row has.",
    ],
    solution=rows_solution,
)


def split_case(rows, cols):
    return Case(x=Input((rows, cols), "int32"), out=Output((rows, cols), "int32"))


def split(x):
    return np.take_along_axis(x, np.argsort(x & 1, axis=1, kind="stable"), axis=1)


def split_solution():
    """The scan that counted the even numbers had their ranks all along: an even number goes to the
    count of the evens before it.

    The odd ones need no second scan. Of the `t` elements before this one, those that aren't even
    are odd. So its rank is `t - before`, and the odd numbers start after all the evens.
    """
    from numba import cuda, int32, uint32

    @cuda.jit(device=True)
    def sum_before(value):
        totals, warp, running = cuda.shared.array(8, uint32), cuda.threadIdx.x // 32, uint32(value)
        for gap in (1, 2, 4, 8, 16):
            left = uint32(cuda.shfl_up_sync(0xFFFFFFFF, int32(running), gap))
            if cuda.laneid >= gap:
                running = uint32(running + left)
        if cuda.laneid == 31:
            totals[warp] = running
        cuda.syncthreads()
        before, total = uint32(running - value), uint32(0)
        for other in range(8):
            before = uint32(before + totals[other]) if other < warp else before
            total = uint32(total + totals[other])
        return before, total

    @cuda.jit
    def split_kernel(x, out):
        row, t = cuda.blockIdx.x, cuda.threadIdx.x
        inside = t < x.shape[1]
        odd = x[row, t] & 1 if inside else 1
        before, evens = sum_before(1 - odd)
        if inside and odd:
            out[row, evens + t - before] = x[row, t]
        elif inside:
            out[row, before] = x[row, t]

    def split_rows(x, out):
        split_kernel[x.shape[0], 256](x, out)

    return split_rows


def odds_reversed(x):
    places = np.where(x & 1, 2 * x.shape[1] - np.arange(x.shape[1]), 0)
    return np.take_along_axis(x, np.argsort(places, axis=1, kind="stable"), axis=1)


SPLIT = Exercise(
    id="repair_stable_split",
    title="Repair the split",
    language="numba",
    task="repair",
    cases=[split_case(2, 7), split_case(3, 1), split_case(1, 100), split_case(2, 256)],
    fixed_sizes={"x.shape[1]": "The task says that a row has at most 256 elements."},
    reference=split,
    mistakes=[
        Mistake(
            "odds_reversed",
            odds_reversed,
            "The odd numbers are filled in from the end, which reverses their order.",
        )
    ],
    rules=[
        rules.at_most(count, 0, "Work out each place from the scan.")
        for count in ("shared_atomics", "global_atomics")
    ],
    hints=[
        "`sum_before` returns two numbers, and the kernel throws the first away. What is it?",
        "An even number goes to the count of evens before it. How many odd numbers come before "
        "thread `t`?",
        "With `before, evens = sum_before(1 - odd)`, an odd number goes to `evens + t - before`.",
    ],
    solution=split_solution,
)


def top_case(rows, cols, k=3):
    return Case(x=Input((rows, cols)), out=Output((rows, min(k, cols))))


def largest(x, out):
    return -np.sort(-x)[:, : out.shape[1]]


def top_solution():
    """After a sort, the upper half of `held` has the best 32 so far. So each round loads 32 new
    values over the lower half, and sorts again. Both halves are padded with minus infinity, which
    can never push out a real value.

    A faster kernel would skip the sort when no new value beats the smallest of the best. Far into a
    long row, that is nearly always.
    """
    import math

    from numba import cuda, float32

    @cuda.jit(device=True)
    def bitonic_sort(held, count):
        t, run = cuda.threadIdx.x, 2
        while run <= count:
            gap = run // 2
            while gap > 0:
                cuda.syncthreads()
                low = 2 * t - (t & (gap - 1))
                a, b = held[low], held[low + gap]
                if (a > b) == (low & run == 0):
                    held[low], held[low + gap] = b, a
                gap //= 2
            run *= 2
        cuda.syncthreads()

    @cuda.jit
    def top_kernel(x, out):
        held, row, t = cuda.shared.array(64, float32), cuda.blockIdx.x, cuda.threadIdx.x
        held[32 + t] = -math.inf
        for start in range(0, x.shape[1], 32):
            held[t] = x[row, start + t] if start + t < x.shape[1] else float32(-math.inf)
            bitonic_sort(held, 64)
        if t < out.shape[1]:
            out[row, t] = held[63 - t]

    def top_k(x, out):
        top_kernel[x.shape[0], 32](x, out)

    return top_k


TOP = Exercise(
    id="top_k_rows",
    title="The largest few",
    language="numba",
    cases=[
        top_case(2, 5),
        Case(x=Input((3, 33), low=-9, high=-1), out=Output((3, 32))),
        top_case(1, 200, 10),
    ],
    any_size=lambda rows, cols: top_case(rows, cols),
    fixed_sizes={"out.shape[1]": "The task says that `k` is at most 32."},
    reference=largest,
    mistakes=[
        Mistake(
            "smallest_first",
            lambda x, out: largest(x, out)[:, ::-1],
            "Those are the right values, smallest first. The largest is in `held[63]`.",
        ),
        Mistake(
            "padded_with_zeros",
            lambda x, out: largest(np.pad(x, [(0, 0), (0, 32)]), out),
            "Zeros from the spare places have beaten the row's negative values.",
        ),
    ],
    hints=[
        "After `bitonic_sort(held, 64)`, which half holds the best 32? The other half is free for "
        "the next 32 values of the row.",
        "Start the upper half at minus infinity, and pad the last piece with it too. All the "
        "threads must go round the loop the same number of times.",
        "At the end, `out[row, t] = held[63 - t]` if `t < out.shape[1]`.",
    ],
    solution=top_solution,
)
