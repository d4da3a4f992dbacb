"""One row times a matrix, with its depth split among several programs."""

from helpers.checking import Case, Exercise, InOut, Input, Mistake, rules


def slices_case(depth, cols, splits):
    x, w = Input(depth, "float16"), Input((depth, cols), "float16")
    return Case(x=x, w=w, out=InOut(cols, values=0), splits=splits)


def slices_solution():
    """There were two faults. `depth // splits` rounds down, so the last `depth % splits` rows
    belonged to no slice. And the mask stopped at `depth` and not at the end of the slice, so a
    step that overhung its slice counted rows of the next one again.

    Both go if the slices are rounded up and each program masks at its own end, which for the
    last is `depth`. Dealing out whole steps in turn, as the lesson's kernel does, is as good.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def slices_kernel(x, w, out, depth, cols):
        col = tl.program_id(0) * 64 + tl.arange(0, 64)
        share = tl.cdiv(depth, tl.num_programs(1))
        first = tl.program_id(1) * share
        end = tl.minimum(first + share, depth)
        total = tl.zeros((64,), tl.float32)
        for start in range(first, end, 32):
            k = start + tl.arange(0, 32)[:, None]
            tile = tl.load(w + k * cols + col, (k < end) & (col < cols), other=0.0)
            total += tl.sum(tl.load(x + k, k < end, other=0.0).to(tl.float32) * tile, axis=0)
        tl.atomic_add(out + col, total, col < cols)

    def sliced_product(x, w, out, splits):
        slices_kernel[triton.cdiv(len(out), 64), splits](x, w, out, *w.shape)

    return sliced_product


def rows_counted(x, w, splits, share, overhang):
    """The product if each slice has `share` rows, and its steps may run on to `overhang`."""
    slices = [slice(part * share, part * share + overhang) for part in range(splits)]
    return sum(x[rows] @ w[rows] for rows in slices)


def remainder_lost(x, w, splits):
    share = len(x) // splits
    return rows_counted(x, w, splits, share, share)


def overlapping(x, w, splits, tile):
    share = -(-len(x) // splits)
    return rows_counted(x, w, splits, share, share + -share % tile)


def both_faults(x, w, splits):
    share = len(x) // splits
    return rows_counted(x, w, splits, share, share + -share % 32)


SLICES = Exercise(
    id="repair_split_k",
    title="Repair the slices",
    language="triton",
    task="repair",
    cases=[
        slices_case(7, 3, 2),
        slices_case(128, 5, 4),
        slices_case(100, 65, 3),
        slices_case(5, 2, 70),
        slices_case(9, 200, 1),
        slices_case(333, 150, 5),
    ],
    any_size=lambda depth, cols: slices_case(depth, cols, 2),
    reference=lambda x, w: x @ w,
    mistakes=[
        Mistake(
            "remainder_lost",
            remainder_lost,
            "The last `depth % splits` rows belong to no slice. Round the slices' length up.",
        ),
        Mistake(
            "overlapping",
            overlapping,
            "Some rows are counted twice: a slice's last step runs on into the next slice.",
        ),
        Mistake(
            "both_faults",
            both_faults,
            "Not every row is counted exactly once. Which values of `k` does each program take?",
        ),
    ],
    rules=[rules.at_least("blocks", lambda splits: splits, "Keep a program for each slice.")],
    hints=[
        "Take a depth of 7 in 2 slices, and write down which values of `k` each program lets "
        "through its mask. Then do the same for a depth of 65.",
        "Every row must belong to exactly one slice. That needs a `share` that is rounded up, and "
        "a mask that stops where the slice does.",
        "Use `tl.cdiv` for `share`, and `end = tl.minimum(first + share, depth)` in both masks.",
    ],
    solution=slices_solution,
)
