"""Lesson 20's diagrams."""

import numpy as np

from helpers.plots.shapes import arrow, box, canvas, label
from warpcheck.views.style import BLUE, CYCLE, GREEN, GREY, ORANGE, PALE, Picture, tint

__all__ = ["llama_layer", "rotary_pairs"]

HERE, EARLIER = tint(ORANGE), tint(BLUE, 0.3)


def llama_layer() -> Picture:
    """One layer's kernels, coloured by where the learner writes each."""
    picture, axes = canvas("A layer of a Llama, and where you write each kernel", 25, 10.6, 9.5)
    halves = {
        0.6: ["norm", "matvec\nto q, k, v", "rotate\nq and k", "attention\nlesson 14", "matvec"],
        4.4: ["norm", "gated layer\nlesson 11b", "matvec"],
    }
    for top, names in halves.items():
        step, middle = 20 / len(names), top + 0.8
        label(axes, (0.5, middle), "x", weight="bold")
        arrow(axes, (1, middle), (2.4, middle))
        for place, name in enumerate(names):
            left = 2.4 + place * step
            box(axes, (left, top), (step - 0.8, 1.6), name, EARLIER if "lesson" in name else HERE)
            arrow(axes, (left + step - 0.8, middle), (left + step, middle))
        box(axes, (22.4, top + 0.3), (2.4, 1), "add to x", PALE)
        axes.plot([1.6, 1.6, 23.6], [middle, top + 2.4, top + 2.4], color=GREY, lw=1.2)
        arrow(axes, (23.6, top + 2.4), (23.6, top + 1.3), GREY)
    label(axes, (0.1, 9.2), "After the\nlast layer", ha="left")
    for place, name in enumerate(["norm", "matvec\nto the logits", "choose a token\nlesson 19"]):
        left = 4.4 + 6 * place
        box(axes, (left, 8.4), (5.2, 1.6), name, EARLIER if "lesson" in name else HERE)
        arrow(axes, (left - 0.8, 9.2), (left, 9.2))
    return picture


def rotary_pairs() -> Picture:
    """A query's pair and a key's, at three places in a text, always two tokens apart."""
    picture, axes = canvas("Both turn with their position, so the angle between stays", 21, 7.4, 8)
    circle = np.linspace(0, 2 * np.pi, 100)
    for panel, position in enumerate([2, 5, 9]):
        x, y = 3.5 + 7 * panel, 3
        axes.plot(x + 2.5 * np.cos(circle), y + 2.5 * np.sin(circle), color=PALE, lw=2)
        for row, (name, at, colour) in enumerate(
            [("query", position, CYCLE[0]), ("key", position - 2, GREEN)]
        ):
            arrow(axes, (x, y), (x + 2.5 * np.cos(at / 2), y - 2.5 * np.sin(at / 2)), colour, 2)
            label(axes, (x, 6.2 + 0.7 * row), f"{name} at position {at}", color=colour)
    return picture
