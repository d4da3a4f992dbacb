"""Boxes, arrows and rows of cells: what the lessons' diagrams are made of."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Rectangle

from warpcheck.views.style import CYCLE, GREY, INK, PALE, Picture, tint

Point = tuple[float, float]


def canvas(title: str, width: float, height: float, inches: float = 8) -> tuple[Picture, Axes]:
    """A blank picture with square units, x to the right and y downwards as in an array."""
    picture = Picture(title, inches, inches * height / width + 0.45)
    axes = picture.subplots()
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    axes.axis("off")
    return picture, axes


def colour_of(owner: int) -> Any:
    return tint(CYCLE[owner % len(CYCLE)])


def label(axes: Axes, at: Point, text: str, **style: Any) -> None:
    axes.text(*at, text, **{"ha": "center", "va": "center", "size": 10, "color": INK, **style})


def box(axes: Axes, corner: Point, size: Point, text: str = "", colour: Any = PALE) -> None:
    """A rounded box from its top left `corner`, with `text` in the middle."""
    rounding = f"round,pad=0,rounding_size={min(0.25, min(size) / 6)}"
    axes.add_patch(FancyBboxPatch(corner, *size, boxstyle=rounding, fc=colour, ec=GREY, lw=0.8))
    label(axes, (corner[0] + size[0] / 2, corner[1] + size[1] / 2), text)


def arrow(axes: Axes, start: Point, end: Point, colour: Any = INK, width: float = 1.2) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=style)


def cell_row(
    axes: Axes, corner: Point, texts: Sequence[object], colours: Sequence[Any], size: float = 9
) -> None:
    """Unit squares side by side, from the top left `corner` of the first. `size` is the font's."""
    x, y = corner
    for offset, (text, colour) in enumerate(zip(texts, colours, strict=True)):
        axes.add_patch(Rectangle((x + offset, y), 1, 1, fc=colour, ec="white", lw=1))
        label(axes, (x + offset + 0.5, y + 0.5), str(text), size=size)
