"""The diagrams of lessons 18 and 18b. These are sketches: nothing in them is a measurement."""

from collections.abc import Mapping, Sequence

from helpers.plots.shapes import arrow, box, canvas, cell_row, label
from helpers.plots.style import tidy
from warpcheck.views.style import BLUE, CYCLE, GREEN, GREY, ORANGE, PALE, Picture, tint

__all__ = [
    "byte_as_half",
    "last_to_finish",
    "launch_gaps",
    "number_lines",
    "prefill_and_decode",
    "rounded_weights",
    "waves_of_programs",
]


def prefill_and_decode() -> Picture:
    """The same weights, multiplied by many rows and by one."""
    picture, axes = canvas("The same weights, for many tokens and for one", 20, 6.2, inches=9)
    sides = [
        ("Prefill: reading the prompt", 4, "each weight serves every row"),
        ("Decoding: writing the answer", 0.25, "each weight is read, used once and dropped"),
    ]
    for left, (name, rows, note) in zip((0, 10.4), sides, strict=True):
        label(axes, (left + 4.7, 0.4), name, weight="bold")
        for x, text, colour in (left + 0.1, "a", BLUE), (left + 6.9, "out", GREEN):
            box(axes, (x, 3.2 - rows / 2), (2.6, rows), "", tint(colour))
            label(axes, (x + 1.3, 3.2 if rows > 1 else 2.6), text)
        label(axes, (left + 3.1, 3.2), "@")
        box(axes, (left + 3.5, 1.9), (2.6, 2.6), "weights", tint(ORANGE))
        label(axes, (left + 6.5, 3.2), "=")
        label(axes, (left + 4.7, 5.7), note, size=9)
    return picture


def launch_gaps() -> Picture:
    """Short kernels launched one by one, and the same replayed from a CUDA graph."""
    picture, axes = canvas("Short kernels wait for Python", 20, 6.2, inches=9)
    for top, name in (0.3, "One by one"), (3.1, "CUDA graph"):
        label(axes, (0.1, top + 0.9), name, ha="left", weight="bold")
        label(axes, (4, top + 0.4), "CPU", ha="right", size=9)
        label(axes, (4, top + 1.4), "GPU", ha="right", size=9)
    box(axes, (4.2, 3.1), (2.7, 0.8), "replay")
    for index in range(5):
        colour = tint(CYCLE[index])
        box(axes, (4.2 + 2.8 * index, 0.3), (2.7, 0.8), f"launch {index}")
        box(axes, (7 + 2.8 * index, 1.3), (0.9, 0.8), str(index), colour)
        box(axes, (7 + index, 4.1), (0.9, 0.8), str(index), colour)
    arrow(axes, (4.2, 5.7), (16.6, 5.7), GREY)
    label(axes, (16.8, 5.7), "time (a sketch)", ha="left", size=9, color=GREY)
    return picture


def waves_of_programs(programs: Sequence[int], multiprocessors: int) -> Picture:
    """For each number of programs, which multiprocessors are busy in each wave."""
    if not programs or min(*programs, multiprocessors) < 1:
        raise ValueError("There must be at least one program and one multiprocessor.")
    waves = [-(-count // multiprocessors) for count in programs]
    width, height = multiprocessors + 10, sum(waves) + 0.7 * len(waves)
    title = f"Waves on a card with {multiprocessors} multiprocessors, one to a column"
    picture, axes = canvas(title, width, height, inches=9)
    top = 0.3
    for count, rounds in zip(programs, waves, strict=True):
        for wave in range(rounds):
            places = range(wave * multiprocessors, (wave + 1) * multiprocessors)
            texts = [place if place < count else "" for place in places]
            colours = [tint(ORANGE) if place < count else PALE for place in places]
            cell_row(axes, (6.5, top + wave), texts, colours)
            label(axes, (6.3, top + wave + 0.5), f"wave {wave + 1}", ha="right", size=9)
        label(axes, (0, top + 0.5), f"{count} programs", ha="left", weight="bold")
        busy = f"{count / (rounds * multiprocessors):.0%} busy"
        label(axes, (multiprocessors + 6.8, top + 0.5), busy, ha="left")
        top += rounds + 0.7
    return picture


def last_to_finish() -> Picture:
    """Split-K in one launch: each program takes a ticket, and the last adds up the parts."""
    picture, axes = canvas("Split-K: three programs share one tile's sum", 20, 6.6, inches=9)
    label(axes, (1.7, 0.4), "b, a step at a time", size=9)
    for step in range(9):
        box(axes, (0.7, 0.9 + 0.6 * step), (2, 0.55), "", tint(CYCLE[step % 3]))
    for program, (length, ticket) in enumerate([(5.6, 1), (6.6, 2), (4.8, 0)]):
        top, colour = 1.2 + 1.5 * program, tint(CYCLE[program])
        box(axes, (3.6, top), (length, 1), f"program {program} sums its steps", colour)
        box(axes, (3.7 + length, top), (1.7, 1), "stores\nits part", colour)
        box(axes, (5.5 + length, top), (1.7, 1), f"ticket {ticket}")
    box(axes, (13.9, 2.7), (5.8, 1), "is the last: adds the three parts", tint(CYCLE[1]))
    arrow(axes, (3.6, 6), (16.6, 6), GREY)
    label(axes, (16.8, 6), "time (a sketch)", ha="left", size=9, color=GREY)
    return picture


def rounded_weights() -> Picture:
    """Some weights, and the whole numbers that stand for them."""
    picture, axes = canvas("Each weight is stored as the nearest of a few levels", 21, 4.6, 9)
    label(axes, (0, 1), "weights", ha="left")
    label(axes, (0, 3.5), "levels", ha="left")
    cell_row(axes, (4, 3), range(-7, 8), [tint(ORANGE)] * 15)
    for weight in -0.52, -0.23, -0.06, 0.13, 0.36, 0.7:
        label(axes, (11.5 + 10 * weight, 0.4), str(weight), size=9)
        axes.plot(11.5 + 10 * weight, 1, "o", color=BLUE)
        arrow(axes, (11.5 + 10 * weight, 1), (11.5 + round(10 * weight), 3), GREY)
    label(axes, (11.5, 4.4), "weight ≈ level × scale, and here the scale is 0.1", size=9)
    return picture


def byte_as_half(byte: int) -> Picture:
    """The float16 whose fraction is `byte`, and whose exponent makes the last bit worth 1."""
    if not 0 <= byte <= 255:
        raise ValueError(f"A byte holds 0 to 255, not {byte}.")
    title = f"0x6400 | {byte}, read as a float16, is 1024 + {byte}"
    picture, axes = canvas(title, 18, 3.2)
    colours = [PALE] + [tint(BLUE)] * 5 + [PALE] * 2 + [tint(ORANGE)] * 8
    cell_row(axes, (1, 1), f"{0x6400 | byte:016b}", colours, size=11)
    for x, text in (1.5, "sign"), (4.5, "exponent: 2¹⁰"), (12, "fraction: ten bits"):
        label(axes, (x, 0.6), text)
    for place in range(10):
        label(axes, (16.5 - place, 2.4), str(2**place), size=9, color=GREY)
    label(axes, (6.8, 2.4), "each bit is worth", ha="right", size=9, color=GREY)
    return picture


def number_lines(formats: Mapping[str, Sequence[float]]) -> Picture:
    """A tick at each value that each format holds, from zero to its largest."""
    if not formats:
        raise ValueError("There are no formats to draw.")
    picture = Picture("The values that each format can hold", 9, 1.2 + 0.55 * len(formats))
    axes = picture.subplots()
    shares = [[value / max(values) for value in values] for values in formats.values()]
    axes.eventplot(shares, linelengths=0.6, linewidths=1, colors=BLUE)
    axes.set_yticks(range(len(formats)), list(formats))
    axes.set(xlabel="share of the largest value", xlim=(-0.01, 1.01))
    axes.invert_yaxis()
    tidy(axes)
    return picture
