"""Offsets, a block table, the bands of a grouped matmul, and the way back from the experts."""

from itertools import pairwise

import numpy as np

from helpers.checking import Case, Exercise, InOut, Input, Mistake, Output, rules


def offsets_of(lengths):
    return Input(len(lengths) + 1, "int32", values=np.cumsum([0, *lengths]))


def positions_case(*lengths):
    return Case(offsets=offsets_of(lengths), positions=Output(sum(lengths), "int32"))


def positions_in(offsets):
    return np.concatenate([np.arange(length) for length in np.diff(offsets)])


def positions_solution():
    """A program loads its text's two offsets, and walks from one to the other. A token's position
    is its row less the text's first row.

    The mask stops at `end`. A mask at the end of the tensor would let the last step of one text
    overwrite the start of the next. An empty text has `first == end`, so its loop never runs.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def positions_kernel(offsets, positions, BLOCK: tl.constexpr):
        text = tl.program_id(0)
        first, end = tl.load(offsets + text), tl.load(offsets + text + 1)
        for start in range(first, end, BLOCK):
            token = start + tl.arange(0, BLOCK)
            tl.store(positions + token, token - first, token < end)

    def number_tokens(offsets, positions):
        positions_kernel[(len(offsets) - 1,)](offsets, positions, BLOCK=128)

    return number_tokens


POSITIONS = Exercise(
    id="packed_positions",
    title="Number the tokens",
    language="triton",
    cases=[
        positions_case(3, 0, 2),
        positions_case(0, 1, 128, 129, 7, 0),
        positions_case(70, 4100, 1, 300),
    ],
    any_size=lambda texts, longest: positions_case(*[1] * texts, longest),
    reference=positions_in,
    mistakes=[
        Mistake(
            "row_for_position",
            lambda offsets: np.arange(offsets[-1]),
            "Those are the rows of the whole batch. Each text starts again at 0, so take off its "
            "first row.",
        ),
        Mistake(
            "restarts_each_step",
            lambda offsets, tile: positions_in(offsets) % tile,
            "The count starts again at every step of the loop. Count from the text's first row.",
        ),
    ],
    hints=[
        "Start as `average_kernel` does: load the text's `first` and `end`, and loop between them.",
        "A token's position is how far its row lies past `first`. Where must the mask stop, so "
        "that the next text is left alone?",
        "With `token = start + tl.arange(0, BLOCK)`, store `token - first` at `positions + token` "
        "where `token < end`.",
    ],
    solution=positions_solution,
)


def pages_case(lengths, heads, page=4, dim=2):
    width = -(-max(lengths) // page)
    pages = len(lengths) * width + 1
    return Case(
        keys=Input((sum(lengths), heads, dim), "float16"),
        offsets=offsets_of(lengths),
        table=Input((len(lengths), width), "int32", low=0, high=pages, arranged="distinct"),
        pool=InOut((pages, heads, page, dim), "float16"),
    )


def filled(keys, offsets, table, pool, spare=None):
    """With `spare`, that goes into the rest of each text's last page."""
    pool, page = pool.copy(), pool.shape[2]
    for pages, (first, end) in zip(table, pairwise(offsets), strict=True):
        token = np.arange(end - first)
        if spare is not None:
            pool[pages[token // page]] = spare
        pool[pages[token // page], :, token % page] = keys[first:end]
    return pool


def filled_by_slot(keys, offsets, table, pool):
    """As if the pool were (pages, page, heads, dim)."""
    pages, heads, page, dim = pool.shape
    mistaken = pool.reshape(pages, page, heads, dim).swapaxes(1, 2)
    return filled(keys, offsets, table, mistaken).swapaxes(1, 2).reshape(pool.shape)


def pages_solution():
    """A token has two numbers here. Its row, `first + token`, finds it in the packed keys. Its
    position in its own text, `token`, finds its page and its slot.

    Each step takes exactly one page, so it needs only one entry of the table, and the slots are
    simply 0 to `PAGE - 1`. The last page may be partly used. Its load must stop at the end of the
    text, and so must its store, or it would put zeros into the spare slots.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def fill_kernel(
        keys, offsets, table, pool, heads, width, PAGE: tl.constexpr, DIM: tl.constexpr
    ):
        text, head = tl.program_id(0), tl.program_id(1)
        first, end = tl.load(offsets + text), tl.load(offsets + text + 1)
        slot, along = tl.arange(0, PAGE)[:, None], tl.arange(0, DIM)[None, :]
        for entry in range(tl.cdiv(end - first, PAGE)):
            row = first + entry * PAGE + slot
            tile = tl.load(keys + (row * heads + head) * DIM + along, row < end)
            page = tl.load(table + text * width + entry)
            tl.store(pool + ((page * heads + head) * PAGE + slot) * DIM + along, tile, row < end)

    def fill_pages(keys, offsets, table, pool):
        (texts, width), (_, heads, page, dim) = table.shape, pool.shape
        fill_kernel[texts, heads](keys, offsets, table, pool, heads, width, page, dim)

    return fill_pages


PAGES = Exercise(
    id="fill_pages",
    title="Fill the pages",
    language="triton",
    cases=[
        pages_case([5, 2], heads=1),
        pages_case([3, 0, 4, 9], heads=2),
        pages_case([1], heads=65),
        pages_case([17, 1, 0, 70, 33], heads=3, page=16, dim=8),
    ],
    any_size=lambda texts, longest: pages_case([1] * texts + [longest], heads=2),
    fixed_sizes={
        "keys.shape[1]": "The starter's grid has the heads along y.",
        "keys.shape[2]": "The task says that `DIM` is a power of two.",
        "pool.shape[2]": "The task says that `PAGE` is a power of two.",
    },
    reference=lambda keys, offsets, table, pool: filled(keys, offsets, table, pool),
    mistakes=[
        Mistake(
            "first_row_of_table",
            lambda keys, offsets, table, pool: filled(keys, offsets, table[[0] * len(table)], pool),
            "Every text uses the pages of the first. Each has its own row of the table.",
        ),
        Mistake(
            "table_ignored",
            lambda keys, offsets, table, pool: filled(
                keys, offsets, np.arange(table.size).reshape(table.shape), pool
            ),
            "The place in the table is used as the page. Load the page's number from that place.",
        ),
        Mistake(
            "spare_slots_cleared",
            lambda keys, offsets, table, pool: filled(keys, offsets, table, pool, spare=0),
            "The spare slots of each text's last page are overwritten with zeros. The store needs "
            "the mask too.",
        ),
        Mistake(
            "heads_inside_slots",
            filled_by_slot,
            "The pool is indexed as (pages, page, heads, dim). In the pool, the head comes before "
            "the slot.",
        ),
    ],
    hints=[
        "The grid is texts by heads. Load the text's `first` and `end`, and loop over its "
        "`tl.cdiv(end - first, PAGE)` pages, with a tile of `PAGE` by `DIM`.",
        "Step `entry` copies the rows `first + entry * PAGE + slot` that lie before `end`. Their "
        "page is `tl.load(table + text * width + entry)`.",
        "Load from `keys + (row * heads + head) * DIM + along`, and store at "
        "`pool + ((page * heads + head) * PAGE + slot) * DIM + along`. Mask both.",
    ],
    solution=pages_solution,
)


def search_case(counts, height):
    owners = Output(sum(counts) // height + len(counts), "int32")
    return Case(offsets=offsets_of(counts), owners=owners, height=height)


def owners_from(bands_so_far, owners, side="right"):
    return np.searchsorted(bands_so_far, np.arange(len(owners)), side)


def own_bands(offsets, height):
    return np.cumsum(-(-np.diff(offsets) // height))


def search_solution():
    """The first fault was to round the total, as if one band could hold the end of one expert and
    the start of the next. Each expert's rows must be rounded up to whole bands first, and those
    counts added up.

    The second was the comparison. If two bands come before the end of an expert, they are numbered
    0 and 1, so band 2 is already past it: the test is `<=`. An expert with no rows has the same
    total as the one before it, so the two are passed together and it owns nothing.

    This saves the plan's launch. In return, every program does the whole search before it can ask
    for its first tile.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def search_kernel(offsets, owners, experts, height, BLOCK: tl.constexpr):
        band, expert = tl.program_id(0), tl.arange(0, BLOCK)
        firsts = tl.load(offsets + expert, expert < experts, other=0)
        ends = tl.load(offsets + expert + 1, expert < experts, other=0)
        bands_so_far = tl.cumsum(tl.cdiv(ends - firsts, height), 0)
        before = (bands_so_far <= band) & (expert < experts)
        tl.store(owners + band, tl.sum(before.to(tl.int32)))

    def find_owners(offsets, owners, height):
        experts = len(offsets) - 1
        block = triton.next_power_of_2(experts)
        search_kernel[(len(owners),)](offsets, owners, experts, height, block)

    return find_owners


SEARCH = Exercise(
    id="repair_band_search",
    title="Repair the search",
    language="triton",
    task="repair",
    cases=[
        search_case([6, 0, 3, 9], height=4),
        search_case([0, 8, 1, 1, 0], height=4),
        search_case([130, 0, 0, 64, 1, 700, 63, 65, 2], height=64),
    ],
    any_size=lambda rows: search_case([1, rows, 2], height=4),
    fixed_sizes={"offsets.shape[0]": "The starter has a lane for each expert."},
    reference=lambda offsets, owners, height: owners_from(own_bands(offsets, height), owners),
    mistakes=[
        Mistake(
            "shared_bands",
            lambda offsets, owners, height: owners_from(-(-offsets[1:] // height), owners),
            "The bands are counted as if two experts could share one. Round each expert's own rows "
            "up to whole bands, and then add.",
        ),
        Mistake(
            "band_too_late",
            lambda offsets, owners, height: owners_from(own_bands(offsets, height), owners, "left"),
            "Each expert's first band goes to an earlier expert. If the experts so far have 2 "
            "bands, is band 2 one of theirs?",
        ),
        Mistake(
            "both_faults",
            lambda offsets, owners, height: owners_from(-(-offsets[1:] // height), owners, "left"),
            "Neither the count of the bands nor the comparison is right yet. Work out "
            "`bands_so_far` by hand for the picture's experts.",
        ),
    ],
    hints=[
        "The picture's experts have 2, 0, 1 and 3 bands, so `bands_so_far` should be 2, 2, 3, 6. "
        "What does the kernel make of it?",
        "Load each expert's first row too, so that you have its number of rows. Then try the "
        "comparison by hand for band 2, which has two experts before it.",
        "`bands_so_far = tl.cumsum(tl.cdiv(ends - firsts, height), 0)`, and compare with `<=`.",
    ],
    solution=search_solution,
)


def combine_case(tokens, chosen, cols):
    rows = tokens * chosen
    return Case(
        y=Input((rows, cols), "float16"),
        places=Input((tokens, chosen), "int64", low=0, high=rows, arranged="distinct"),
        shares=Input((tokens, chosen), low=0, high=1),
        out=Output((tokens, cols), "float16"),
    )


def combined(y, places, shares):
    return (shares[:, :, None] * y[places]).sum(axis=1)


def combine_solution():
    """Each program owns some columns of one token, and fetches that token's rows from wherever
    they lie. That is a gather. The other way round, a program for each row of `y` would have to add
    to its token with atomics, into an `out` that something had cleared first.

    Only the choice of row is scattered. Within a row the lanes read neighbours, so the loads are
    coalesced. The sum is kept in `float32`, and rounded once by the store.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def combine_kernel(y, places, shares, out, chosen, cols, BLOCK: tl.constexpr):
        token, col = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
        total = tl.zeros((BLOCK,), tl.float32)
        for choice in range(chosen):
            row = tl.load(places + token * chosen + choice)
            share = tl.load(shares + token * chosen + choice)
            total += share * tl.load(y + row * cols + col, col < cols, other=0.0)
        tl.store(out + token * cols + col, total, col < cols)

    def combine(y, places, shares, out):
        (tokens, cols), chosen = out.shape, places.shape[1]
        combine_kernel[tokens, triton.cdiv(cols, 512)](y, places, shares, out, chosen, cols, 512)

    return combine


COMBINE = Exercise(
    id="combine_experts",
    title="Bring the tokens home",
    language="triton",
    cases=[
        combine_case(3, 2, 5),
        combine_case(7, 1, 2),
        combine_case(5, 3, 513),
        combine_case(2, 5, 4100),
    ],
    any_size=combine_case,
    reference=combined,
    mistakes=[
        Mistake(
            "places_ignored",
            lambda y, places, shares: combined(y, np.arange(len(y)).reshape(places.shape), shares),
            "The rows of `y` are taken in order, but they are sorted by expert. Load each row's "
            "number from `places`.",
        ),
        Mistake(
            "shares_ignored",
            lambda y, places: y[places].sum(axis=1),
            "Every choice counts in full. Multiply each row by its share.",
        ),
        Mistake(
            "last_choice_only",
            lambda y, places, shares: combined(y, places[:, -1:], shares[:, -1:]),
            "Only each token's last choice is kept. Add them all up.",
        ),
    ],
    rules=[
        rules.at_most("launches", 1, "Loop over the choices in the kernel."),
        rules.at_most("global_atomics", 0, "Let each program fetch all of its own token's rows."),
    ],
    hints=[
        "Give each program one token and `BLOCK` of its columns, and let it loop over the choices.",
        "A choice's row and its share are both at `token * chosen + choice`, in `places` and in "
        "`shares`. Load them as single numbers.",
        "`total += share * tl.load(y + row * cols + col, col < cols, other=0.0)`, with a grid of "
        "`(tokens, triton.cdiv(cols, BLOCK))`.",
    ],
    solution=combine_solution,
)
