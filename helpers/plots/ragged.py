"""Lesson 18c's diagrams. These are sketches: nothing in them is a measurement."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from helpers.plots.shapes import arrow, box, canvas, cell_row, colour_of, label
from warpcheck.views.style import GREY, PALE, Picture

__all__ = [
    "bands_of_experts",
    "block_table",
    "padded_and_packed",
    "pieces_of_texts",
    "routed_tokens",
    "shared_heads",
]


def require_lengths(lengths: Sequence[int]) -> None:
    if not any(lengths) or min(lengths) < 0:
        raise ValueError("At least one length must be above zero, and none below.")


def padded_and_packed(lengths: Sequence[int]) -> Picture:
    """Texts as the rows of a rectangle, and end to end with their offsets."""
    require_lengths(lengths)
    offsets, longest, below = [0, *accumulate(lengths)], max(lengths), len(lengths) + 1
    picture, axes = canvas("A ragged batch, stored in two ways", offsets[-1] + 6, below + 3.6, 9)
    label(axes, (0, 0.8), "Padded", ha="left", weight="bold")
    label(axes, (0, below + 0.5), "Packed", ha="left", weight="bold")
    for text, length in enumerate(lengths):
        spare, colours = longest - length, [colour_of(text)] * length
        label(axes, (4.3, text + 0.8), f"text {text}", ha="right", size=9)
        cell_row(axes, (4.5, text + 0.3), [text] * length + [""] * spare, colours + [PALE] * spare)
        cell_row(axes, (4.5 + offsets[text], below), [text] * length, colours)
    wasted = 1 - offsets[-1] / (longest * len(lengths))
    label(axes, (longest + 5, below / 2 - 0.2), f"{wasted:.0%} is padding", ha="left")
    label(axes, (0, below + 2.5), "offsets", ha="left")
    for offset in set(offsets):
        arrow(axes, (4.5 + offset, below + 2), (4.5 + offset, below + 1))
        label(axes, (4.5 + offset, below + 2.5), ", ".join([str(offset)] * offsets.count(offset)))
    return picture


def block_table(table: Sequence[Sequence[int]], lengths: Sequence[int], page: int) -> Picture:
    """Each text's list of pages, and the pool with each token's position in its slot."""
    require_lengths(lengths)
    if [len(pages) for pages in table] != [-(-length // page) for length in lengths]:
        raise ValueError("Each text must have just enough pages for its length.")
    held = {
        number: (text, place)
        for text, pages in enumerate(table)
        for place, number in enumerate(pages)
    }
    left, pool = max(map(len, table)) + 8.5, max(held) + 1
    title = f"A block table, and a pool with pages of {page} tokens"
    picture, axes = canvas(title, left + 1.6 * pool, max(page, len(table)) + 3.2, inches=9)
    label(axes, (0, 0.5), "Block table", ha="left", weight="bold")
    label(axes, (left, 0.5), "Pool: each slot shows its token's position", ha="left", weight="bold")
    for text, pages in enumerate(table):
        label(axes, (0, text + 2.5), f"text {text}: {lengths[text]} tokens", ha="left", size=9)
        cell_row(axes, (4.5, text + 2), pages, [colour_of(text)] * len(pages))
    label(axes, (4.5, 1.5), "its pages", ha="left", size=9)
    label(axes, (left - 0.3, 1.5), "page", ha="right", size=9)
    for slot in range(page):
        label(axes, (left - 0.3, slot + 2.5), f"slot {slot}", ha="right", size=9)
    for number in range(pool):
        x, (text, place) = left + 1.6 * number, held.get(number, (0, 0))
        label(axes, (x + 0.5, 1.5), str(number), size=9)
        label(axes, (x + 0.5, page + 2.5), f"text {text}" if number in held else "free", size=9)
        for slot, token in enumerate(range(place * page, (place + 1) * page)):
            used = number in held and token < lengths[text]
            cell_row(
                axes, (x, slot + 2), [token if used else ""], [colour_of(text) if used else PALE]
            )
    return picture


def shared_heads(heads: int, kv_heads: int) -> Picture:
    """The query heads of one token, in groups that each read one head of the cache."""
    if min(heads, kv_heads) < 1 or heads % kv_heads:
        raise ValueError("heads must be a positive multiple of kv_heads.")
    group, title = heads // kv_heads, f"{heads} query heads share {kv_heads} KV heads"
    picture, axes = canvas(title, 20, 0.6 * (heads + kv_heads) + 1, inches=8)
    label(axes, (2.5, 0.4), "The new token's queries", weight="bold")
    label(axes, (13.5, 0.4), "The text's cache", weight="bold")
    for kv_head in range(kv_heads):
        top, colour = 1 + 0.6 * (group + 1) * kv_head, colour_of(kv_head)
        for row in range(group):
            box(axes, (1, top + 0.6 * row), (3, 0.55), f"head {kv_head * group + row}", colour)
        middle = top + 0.3 * group
        arrow(axes, (4.2, middle), (7.8, middle))
        label(axes, (6, middle - 0.4), "one program", size=9)
        text = f"KV head {kv_head}: a key and a value for every token so far"
        box(axes, (8, middle - 0.45), (11, 0.9), text, colour)
    return picture


def pieces_of_texts(lengths: Sequence[int], piece: int, multiprocessors: int) -> Picture:
    """Whole texts, and then their pieces, each given to the multiprocessor that is free first."""
    require_lengths(lengths)
    whole = [(text, length) for text, length in enumerate(lengths) if length]
    pieces = [
        (text, min(piece, length - first))
        for first in range(0, max(lengths), piece)
        for text, length in whole
        if first < length
    ]
    span, block = max(max(lengths), sum(lengths) / multiprocessors + piece), multiprocessors + 1.4
    picture, axes = canvas("One long text keeps the card waiting", 21, 0.8 * 2 * block + 0.6, 9)
    unit = 16 / span
    for top, name, jobs in (0, "Whole texts", whole), (0.8 * block, "In pieces", pieces):
        label(axes, (0, top + 0.4), name, ha="left", weight="bold")
        clocks = [0] * multiprocessors
        for text, length in jobs:
            lane = clocks.index(min(clocks))
            corner = 4 + unit * clocks[lane], top + 0.8 * (lane + 1)
            box(axes, corner, (unit * length - 0.08, 0.7), f"text {text}", colour_of(text))
            clocks[lane] += length
        for lane in range(multiprocessors):
            y = top + 0.8 * lane + 1.15
            label(axes, (3.8, y), f"multiprocessor {lane}", ha="right", size=9)
    arrow(axes, (4, 1.6 * block + 0.1), (17, 1.6 * block + 0.1), GREY)
    label(axes, (17.2, 1.6 * block + 0.1), "time (a sketch)", ha="left", size=9, color=GREY)
    return picture


def routed_tokens(choices: Sequence[int], experts: int) -> Picture:
    """Tokens with the expert that each chose, and the same sorted into a run for each expert."""
    if not choices or not all(0 <= choice < experts for choice in choices):
        raise ValueError(f"Each token must choose an expert from 0 to {experts - 1}.")
    order = sorted(range(len(choices)), key=choices.__getitem__)
    picture, axes = canvas("Tokens are sorted by their expert", 1.8 * len(choices) + 6, 7.4, 9)
    rows = {0.5: "Chosen expert", 1.5: "Tokens", 4.5: "Sorted", 6.6: "Weights"}
    for y, name in rows.items():
        label(axes, (0, y), name, ha="left", weight="bold")
    for place, token in enumerate(order):
        old, new, colour = 4.5 + 1.8 * token, 4.5 + 1.8 * place, colour_of(choices[token])
        label(axes, (old + 0.85, 0.5), str(choices[token]))
        for corner in (old, 1), (new, 4):
            box(axes, corner, (1.7, 1), f"token {token}", colour)
        arrow(axes, (old + 0.85, 2), (new + 0.85, 4), GREY)
    width = 1.8 * len(choices) / experts
    for expert in range(experts):
        left = 4.5 + width * expert
        box(axes, (left, 6.1), (width - 0.1, 1), f"expert {expert}", colour_of(expert))
    for place, token in enumerate(order):
        arrow(axes, (5.35 + 1.8 * place, 5), (4.45 + width * (choices[token] + 0.5), 6.1), GREY)
    return picture


def bands_of_experts(counts: Sequence[int], height: int) -> Picture:
    """Each expert's rows cut into bands, and the plan that lists them."""
    require_lengths(counts)
    bands = [
        (expert, top, end)
        for expert, (first, end) in enumerate(pairwise([0, *accumulate(counts)]))
        for top in range(first, end, height)
    ]
    title = f"Experts with {', '.join(map(str, counts))} rows, in bands of {height}"
    picture, axes = canvas(title, height + 16, 1.1 * len(bands) + 2.1, inches=7.5)
    label(axes, (3, 0.5), "Rows of the result", ha="left", weight="bold")
    label(axes, (height + 10.5, 0.5), "The plan", weight="bold")
    for column, name in enumerate(["expert", "top", "end"]):
        label(axes, (height + 8.5 + 2 * column, 1.4), name, size=9)
    for band, (expert, top, end) in enumerate(bands):
        y, rows = 2 + 1.1 * band, range(top, top + height)
        label(axes, (2.7, y + 0.5), f"band {band}", ha="right", size=9)
        colours = [colour_of(expert) if row < end else PALE for row in rows]
        cell_row(axes, (3, y), [row if row < end else "" for row in rows], colours)
        if top + height > end:
            label(axes, (height + 3.3, y + 0.5), "short", ha="left", size=9)
        for column, value in enumerate([expert, top, end]):
            box(axes, (height + 7.55 + 2 * column, y), (1.9, 1), str(value), colour_of(expert))
    return picture
