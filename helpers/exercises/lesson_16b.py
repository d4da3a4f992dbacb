"""Three walks along the rows of a sparse matrix."""

import numpy as np

from helpers.checking import Case, Exercise, InOut, Input, Mistake, Output, rules

UNSEEN = 2**31 - 1
# The lengths of the rows. None is longer than the matrix is wide.
MATRICES = [[2, 0, 3, 1], [1, 2, 5, 0, 4], [row * 7 % 11 for row in range(299)] + [270]]


def structure(lengths, cols):
    """Each row has distinct columns, in falling order. Odd rows have their diagonal among them."""
    offsets = np.cumsum([0, *lengths])
    rows = rows_of(offsets)
    from_end = offsets[rows + 1] - np.arange(offsets[-1])
    columns = (rows + from_end - rows % 2 * np.diff(offsets)[rows] // 2 - rows % 2) % cols
    return {
        "offsets": Input(len(offsets), "int32", values=offsets),
        "columns": Input(len(columns), "int32", values=columns),
    }


def grown(case):
    return lambda rows: case([1 + row % 2 for row in range(rows)])


def rows_of(offsets):
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def diagonal_case(lengths):
    rows = len(lengths)
    return Case(**structure(lengths, rows), values=Input(sum(lengths)), out=Output(rows))


def diagonal_of(offsets, columns, values):
    rows = rows_of(offsets)
    return np.bincount(rows, np.where(columns == rows, values, 0), len(offsets) - 1)


def diagonal_solution():
    """A thread walks along its row, and keeps the value whose column is the row's own number.

    It starts from zero and stores once, after the loop. So an empty row, whose loop never runs, and
    a row with no diagonal both get their 0.
    """
    from numba import cuda, float32

    @cuda.jit
    def diagonal_kernel(offsets, columns, values, out):
        row = cuda.grid(1)
        if row < out.size:
            found = float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                if columns[at] == row:
                    found = values[at]
            out[row] = found

    def diagonal(offsets, columns, values, out):
        diagonal_kernel[(out.size + 127) // 128, 128](offsets, columns, values, out)

    return diagonal


DIAGONAL = Exercise(
    id="csr_diagonal",
    title="Find the diagonal",
    language="numba",
    cases=[*map(diagonal_case, MATRICES)],
    any_size=grown(diagonal_case),
    reference=diagonal_of,
    mistakes=[
        Mistake(
            "place_for_column",
            lambda offsets, values: diagonal_of(offsets, np.arange(len(values)), values),
            "The place in the arrays is compared with the row. The column is `columns[at]`.",
        )
    ],
    hints=[
        "A row's nonzeros are at `range(offsets[row], offsets[row + 1])`.",
        "Start with `found = float32(0)`, change it where `columns[at] == row`, and store it after "
        "the loop.",
    ],
    solution=diagonal_solution,
)


def transposed_case(lengths):
    rows, cols = len(lengths), len(lengths) + 2
    y = InOut(cols, values=0)
    return Case(**structure(lengths, cols), values=Input(sum(lengths)), x=Input(rows), y=y)


def transposed_solution():
    """The ordinary product gathers from `x` and owns its element of `y`. This one is its mirror: a
    thread owns an element of `x`, and scatters into `y`.

    Many rows have the same column, so the additions must be atomic. Their order then changes from
    run to run, and so do the last digits. If you need the transpose often, it pays to build its own
    CSR once, by sorting the nonzeros by their column.
    """
    from numba import cuda

    @cuda.jit
    def transposed_kernel(offsets, columns, values, x, y):
        row = cuda.grid(1)
        if row < x.size:
            for at in range(offsets[row], offsets[row + 1]):
                cuda.atomic.add(y, columns[at], values[at] * x[row])

    def transposed_product(offsets, columns, values, x, y):
        transposed_kernel[(x.size + 127) // 128, 128](offsets, columns, values, x, y)

    return transposed_product


TRANSPOSED = Exercise(
    id="csr_transposed",
    title="Multiply by the transpose",
    language="numba",
    cases=[*map(transposed_case, MATRICES)],
    any_size=grown(transposed_case),
    reference=lambda offsets, columns, values, x, y: (
        y + np.bincount(columns, values * x[rows_of(offsets)], len(y))
    ),
    hints=[
        "There is a row for each element of `x`. Walk along it as `thread_kernel` does.",
        "Other threads add to the same element of `y`, so use "
        "`cuda.atomic.add(y, columns[at], values[at] * x[row])`.",
    ],
    solution=transposed_solution,
)


def level_case(lengths):
    count = len(lengths)
    levels = np.resize([UNSEEN, 4, UNSEEN, UNSEEN, 3, UNSEEN, 4], count)
    return Case(
        **structure(lengths, count),
        in_frontier=Input(count, "int32", values=levels == 4),
        levels=InOut(count, "int32", values=levels),
        level=5,
        found=Output(count, "int32"),
    )


def next_level(offsets, columns, in_frontier, levels, level, only_unseen=True):
    found = np.bincount(rows_of(offsets), in_frontier[columns], len(levels)) > 0
    found &= (levels == UNSEEN) | (not only_unseen)
    return np.where(found, level, levels), found.astype(int)


def level_solution():
    """Each thread owns one vertex. It reads its neighbours' flags, which nobody writes in this
    launch, and writes only its own level and its own flag. So there is nothing to race for.

    A vertex that has a level reads no edges at all, and an unseen one stops at its first neighbour
    in the frontier. Fast searches switch between this and the lesson's kernel, level by level, by
    the size of the frontier.
    """
    from numba import cuda

    UNSEEN = 2**31 - 1

    @cuda.jit
    def gather_kernel(offsets, columns, in_frontier, levels, level, found):
        vertex = cuda.grid(1)
        if vertex < levels.size:
            found[vertex] = 0
            if levels[vertex] == UNSEEN:
                for at in range(offsets[vertex], offsets[vertex + 1]):
                    if in_frontier[columns[at]]:
                        levels[vertex], found[vertex] = level, 1
                        break

    def gather_level(offsets, columns, in_frontier, levels, level, found):
        blocks = (levels.size + 127) // 128
        gather_kernel[blocks, 128](offsets, columns, in_frontier, levels, level, found)

    return gather_level


LEVEL = Exercise(
    id="search_from_unseen",
    title="Search from the other side",
    language="numba",
    cases=[*map(level_case, MATRICES)],
    any_size=grown(level_case),
    reference=lambda offsets, columns, in_frontier, levels, level: next_level(
        offsets, columns, in_frontier, levels, level
    ),
    mistakes=[
        Mistake(
            "seen_again",
            lambda offsets, columns, in_frontier, levels, level: next_level(
                offsets, columns, in_frontier, levels, level, only_unseen=False
            ),
            "Vertices that already had a level get a new one. Only the unseen should look.",
        )
    ],
    rules=[rules.at_most("global_atomics", 0, "Let each thread write only to its own vertex.")],
    hints=[
        "Give each vertex a thread. Store `found[vertex] = 0` first, so that every one is written.",
        "If its level is `UNSEEN`, walk along its row. At the first neighbour with "
        "`in_frontier[columns[at]]`, store the level and the flag, and `break`.",
    ],
    solution=level_solution,
)
