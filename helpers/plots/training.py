"""Lesson 17b's diagrams. These are sketches: nothing in them is a measurement."""

from collections.abc import Sequence

import numpy as np

from helpers.plots.shapes import arrow, box, canvas, cell_row, label
from helpers.plots.style import tidy
from warpcheck.views.style import BLUE, GREY, ORANGE, PALE, Picture, tint

__all__ = ["gradient_owners", "loss_gradient", "loss_tables"]


def loss_tables() -> Picture:
    """The tables of tokens by words that a loss and its gradient make. Width stands for bytes."""
    picture, axes = canvas("Each box is a table of tokens × words", 26, 7, 9.5)
    plain = {
        "logits": 2,
        "logits, in\nfloat32": 4,
        "log of the\nsoftmax": 4,
        "its gradient": 4,
        "the logits'\ngradient": 4,
        "in two\nbytes": 2,
    }
    label(axes, (0, 0.4), "Plain PyTorch", ha="left", weight="bold")
    left = 0.1
    for name, size in plain.items():
        if left > 1:
            arrow(axes, (left - 0.9, 2), (left, 2))
        box(axes, (left, 1), (size, 2), name, tint(GREY, 0.25))
        left += size + 0.9
    label(axes, (0, 4.1), "One kernel, in place", ha="left", weight="bold")
    box(axes, (0.1, 4.7), (2, 2), "logits", tint(ORANGE))
    label(axes, (2.6, 5.7), "and then their gradient, in the same memory", ha="left")
    return picture


def loss_gradient(logits: Sequence[float], target: int) -> Picture:
    """One token's logits, their softmax, and the gradient of its cross-entropy."""
    weights = np.exp(np.subtract(logits, max(logits)))
    chances, words = weights / weights.sum(), np.arange(len(logits))
    panels = {"logit": logits, "probability": chances, "gradient": chances - (words == target)}
    picture = Picture("The gradient is the softmax, less 1 at the target (orange)", 9, 2.7)
    for axes, (name, values) in zip(picture.subplots(1, 3), panels.items(), strict=True):
        axes.bar(words, values, color=[ORANGE if word == target else BLUE for word in words])
        axes.axhline(0, color=GREY, lw=0.8)
        axes.set(xlabel="word", ylabel=name, xticks=words)
        tidy(axes)
    return picture


def gradient_owners() -> Picture:
    """The causal table of tiles, walked along a row and down a column."""
    picture, axes = canvas("Each gradient is a sum along one axis of the table", 22, 8, 9)
    for left, by_row in (1.5, True), (13, False):
        colour = tint(BLUE if by_row else ORANGE, 0.6)
        for row in range(5):
            mine = [(row == 3 if by_row else col == 1) for col in range(row + 1)]
            cell_row(axes, (left, row + 1), [""] * len(mine), [colour if x else PALE for x in mine])
        label(axes, (left + 2.5, 0.4), "tiles of keys", size=9)
        label(axes, (left - 0.5, 3.5), "tiles of queries", size=9, rotation=90)
        if by_row:
            arrow(axes, (left + 0.3, 4.5), (left + 5.5, 4.5))
            box(axes, (left + 5.5, 4), (2, 1), "dq", colour)
        else:
            arrow(axes, (left + 1.5, 2.3), (left + 1.5, 6.6))
            box(axes, (left + 0.2, 6.6), (2.6, 1), "dk and dv", colour)
    return picture
