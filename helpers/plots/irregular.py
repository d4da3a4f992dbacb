"""The diagrams of sorting, sparse matrices and graphs."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from helpers.plots.shapes import arrow, canvas, cell_row, colour_of, label
from warpcheck.views.style import BLUE, GREY, INK, ORANGE, PALE, Picture, tint

__all__ = [
    "bitonic_network",
    "compressed_rows",
    "radix_passes",
    "radix_table",
    "search_levels",
    "shares_of_rows",
]


def colours_of(owners: Any) -> list[Any]:
    return [*map(colour_of, owners)]


def bitonic_network(values: Sequence[int]) -> Picture:
    """A wire for each value, and the values after each length of run."""
    count, held = len(values), list(values)
    if count not in (2, 4, 8):
        raise ValueError("The picture has room for 2, 4 or 8 values.")
    picture, axes = canvas(
        "A bitonic network: each arrow points at the larger", 15.5, count + 1.2, 7.5
    )

    def show(x: float, name: str) -> None:
        label(axes, (x + 0.5, 0.4), name, size=9)
        for wire, value in enumerate(held):
            cell_row(axes, (x, wire + 1), [value], [tint(BLUE, 0.1 + 0.5 * value / max(held))], 10)

    show(x := 0.2, "input")
    for bits in range(1, count.bit_length()):
        run, left, x = 2**bits, x + 1, x + 1.8
        for gap in (2**bit for bit in reversed(range(bits))):
            for low in (wire for wire in range(count) if not wire & gap):
                small, large = (low + gap, low) if low & run else (low, low + gap)
                held[small], held[large] = sorted([held[small], held[large]])
                at = x + 0.4 * (low % gap)
                arrow(axes, (at, small + 1.5), (at, large + 1.5), ORANGE if low & run else INK)
            x += 0.4 * gap + 1
        axes.hlines(np.arange(count) + 1.5, left, x - 0.5, color=GREY, lw=0.5)
        show(x := x - 0.5, f"runs of {run}")
    return picture


def radix_passes(keys: Sequence[int]) -> Picture:
    """Keys of two decimal digits, coloured by the digit that a pass has gone by."""
    picture, axes = canvas("A radix sort takes the last digit first", len(keys) + 6, 6.4, 7)
    label(axes, (0, 0.7), "The keys", ha="left")
    cell_row(axes, (5, 0.2), keys, [PALE] * len(keys), 11)
    held = list(keys)
    for top, unit, name in (2.7, 1, "By the last digit"), (5.2, 10, "Then by the first"):
        digits = [key // unit % 10 for key in held]
        order = np.argsort(digits, kind="stable")
        for new, old in enumerate(order.tolist()):
            arrow(axes, (5.5 + old, top - 1.5), (5.5 + new, top), GREY, 0.8)
        held = [held[old] for old in order]
        label(axes, (0, top + 0.5), name, ha="left")
        cell_row(axes, (5, top), held, colours_of(sorted(digits)), 11)
    return picture


def radix_table(counts: Sequence[Sequence[int]]) -> Picture:
    """`counts[digit][tile]`, its exclusive scan, and the result with each key's tile."""
    table = np.array(counts)
    (digits, tiles), flat = table.shape, table.ravel()
    title = "The scan of the counts says where each tile's keys go"
    picture, axes = canvas(title, max(2 * tiles + 8, flat.sum() + 3), digits + 4.4, 7)
    starts = (flat.cumsum() - flat).reshape(table.shape)
    for left, name, numbers in (2.5, "Counts", table), (tiles + 7, "Starts", starts):
        label(axes, (left - 2.4, 0.5), name, ha="left", weight="bold")
        for tile in range(tiles):
            label(axes, (left + tile + 0.5, 0.5), f"tile {tile}", size=8)
        for digit, row in enumerate(numbers.tolist()):
            label(axes, (left - 0.2, digit + 1.5), f"digit {digit}", ha="right", size=9)
            cell_row(axes, (left, digit + 1), row, colours_of([digit] * tiles), 10)
    arrow(axes, (tiles + 3, digits / 2 + 1), (tiles + 4.8, digits / 2 + 1))
    cells = np.repeat(np.arange(flat.size), flat)
    label(axes, (0.1, digits + 2.5), "Result", ha="left", weight="bold")
    names = [f"tile {cell % tiles}" for cell in cells]
    cell_row(axes, (2.5, digits + 2), names, colours_of(cells // tiles), 8)
    for place in range(len(cells)):
        label(axes, (3 + place, digits + 3.4), str(place), size=9, color=GREY)
    return picture


def compressed_rows(matrix: Sequence[Sequence[int]]) -> Picture:
    """A matrix and its three CSR arrays, with a colour for each row."""
    dense = np.array(matrix)
    (rows, cols), (owners, columns) = dense.shape, dense.nonzero()
    left = cols + 6
    width = left + max(len(owners), rows + 1) + 0.5
    picture, axes = canvas("A sparse matrix, and its compressed rows", width, max(rows, 4) + 1, 8)
    for row, values in enumerate(dense.tolist()):
        label(axes, (1.5, row + 1), f"row {row}", ha="right", size=9)
        colours = [colours_of([row])[0] if value else PALE for value in values]
        cell_row(axes, (1.7, row + 0.5), [value or "" for value in values], colours, 11)
    offsets = [0, *accumulate(np.count_nonzero(dense, axis=1).tolist())]
    arrays = {
        "values": (dense[owners, columns].tolist(), colours_of(owners)),
        "columns": (columns.tolist(), colours_of(owners)),
        "offsets": (offsets, [*colours_of(range(rows)), PALE]),
    }
    for line, (name, (numbers, colours)) in enumerate(arrays.items()):
        label(axes, (left - 0.3, 1 + 1.5 * line), name, ha="right")
        cell_row(axes, (left, 0.5 + 1.5 * line), numbers, colours, 11)
    return picture


def shares_of_rows(lengths: Sequence[int], share: int) -> Picture:
    """The nonzeros, coloured by their row, and who takes each under three plans."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    title = "Three ways to share out the nonzeros. Each colour is a row"
    picture, axes = canvas(title, len(owners) + 7.5, 8, 9)
    by_row = [
        (end - n, end, row)
        for row, (n, end) in enumerate(zip(lengths, accumulate(lengths), strict=True))
        if n
    ]
    starts = range(0, len(owners), share)
    even = [(start, min(start + share, len(owners)), start // share) for start in starts]
    plans = {
        "A thread for each row": ("thread", by_row),
        "A warp for each row": ("warp", by_row),
        "Equal shares": ("warp", even),
    }
    for line, (name, (worker, pieces)) in enumerate(plans.items()):
        top = 0.2 + 2.7 * line
        label(axes, (0, top + 0.5), name, ha="left")
        cell_row(axes, (7, top), [""] * len(owners), colours_of(owners))
        for start, end, number in pieces:
            ends = [7.1 + start] * 2 + [6.9 + end] * 2
            axes.plot(ends, top + np.array([1.1, 1.35, 1.35, 1.1]), color=INK, lw=1)
            text = f"{worker} {number}" if end - start > 2 else str(number)
            label(axes, (7 + (start + end) / 2, top + 1.85), text, size=9)
    return picture


def search_levels() -> Picture:
    """A small graph, with a column for each level."""
    picture, axes = canvas("Breadth-first search takes a whole level at a time", 18, 6.6, 7.5)
    levels: list[list[float]] = [[3], [1.5, 3, 4.5], [0.8, 2.3, 3.8, 5.2], [1.5, 4.5]]
    edges = ["00 01 02", "00 01 11 12 22 23", "00 10 21 31"]
    names = "source", "the frontier", "the next frontier", "unseen"
    colours = tint(GREY), tint(ORANGE, 0.7), tint(BLUE), "white"
    for level, heights in enumerate(levels):
        x = 2 + 4.6 * level
        for edge in edges[level].split() if level < len(edges) else ():
            ends = heights[int(edge[0])], levels[level + 1][int(edge[1])]
            axes.plot([x, x + 4.6], ends, color=INK if level == 1 else GREY, lw=1, zorder=0)
        for y in heights:
            axes.plot(x, y, "o", ms=22, mfc=colours[level], mec=GREY)
            label(axes, (x, y), str(level) if level < 3 else "")
        label(axes, (x, 6.2), names[level])
    return picture
