"""The wind tunnel: its method as a diagram, and its flow as a film."""

import base64
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from PIL import Image

from helpers.plots.shapes import arrow, canvas, label
from warpcheck.views.style import BLUE, GREY, INK, ORANGE, PALE, Picture, tint

__all__ = ["flow_film", "stream_and_collide"]

WIDTH = 512  # pixels
SHADES = 7  # of each colour. Flat patches keep the file small.
STRONGEST = 3  # the curl, in winds over the obstacle's height, that gets the full colour
MOST_BYTES = 700_000  # under 1 MB once it is text in a notebook
FRAME_MS = 80


def stream_and_collide() -> Picture:
    """The parcels of one cell: on their way, arrived, and after their collision."""
    picture, axes = canvas("One step of the lattice Boltzmann method, for one cell", 23, 7.6, 9)
    ways = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
    uneven = [0.35, 0.9, 0.3, 0.45, 0.9, 0.75, 0.6, 0.45]
    names = "Eight parcels are on their way", "Stream: they arrive", "Collide: they even out"
    for panel, name in enumerate(names):
        middle = np.array([3.5 + 8 * panel, 3.3])
        for way in np.array([*ways, (0, 0)]):
            colour = PALE if way.any() else tint(ORANGE, 0.3)
            axes.add_patch(
                Rectangle(tuple(middle + 2 * way - 1), 2, 2, fc=colour, ec="white", lw=2)
            )
        for way, size in zip(np.array(ways), uneven, strict=True):
            start = middle - 2 * way if panel == 0 else middle
            length = size if panel < 2 else 0.55 if way.all() else 0.8
            arrow(axes, tuple(start), tuple(start + length * way), BLUE, 1.5)
        axes.plot(*middle, "o", color=BLUE)
        label(axes, (middle[0], 7), name)
        if panel:
            arrow(axes, (middle[0] - 4.7, 3.3), (middle[0] - 3.3, 3.3), GREY)
    return picture


@dataclass(frozen=True, repr=False)
class Film:
    """A GIF, which plays wherever a picture shows."""

    title: str
    caption: str
    gif: bytes

    def _repr_html_(self) -> str:
        title, source = html.escape(self.title), base64.b64encode(self.gif).decode()
        return (
            f'<p><b>{title}</b></p><img src="data:image/gif;base64,{source}" alt="{title}" '
            f'style="width:100%;max-width:768px"><p>{html.escape(self.caption)}</p>'
        )

    def __repr__(self) -> str:
        return f"<Film: {self.title}>"


def frame_of(curl: np.ndarray, smoke: np.ndarray, solid: np.ndarray) -> Image.Image:
    rows, cols = solid.shape
    size = WIDTH, max(1, WIDTH * rows // cols)
    spin, inside = (
        np.asarray(Image.fromarray(x.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
        for x in (curl, solid)
    )
    shade = SHADES + np.round(SHADES * np.clip(spin / STRONGEST, -1, 1)).astype(int)
    x, y = (smoke * WIDTH / cols).astype(int)
    shade[y.clip(0, size[1] - 1), x.clip(0, WIDTH - 1)] = 2 * SHADES + 1
    shade[inside > 0.5] = 2 * SHADES + 1
    frame = Image.fromarray(shade[::-1].astype(np.uint8))
    strengths = np.arange(-SHADES, SHADES + 1) / SHADES
    colours = [tint(ORANGE if s > 0 else BLUE, abs(s)) for s in strengths] + [to_rgb(INK)]
    frame.putpalette([round(255 * channel) for colour in colours for channel in colour])
    return frame


def flow_film(
    frames: Sequence[tuple[np.ndarray, np.ndarray]], solid: np.ndarray, *, title: str, card: str
) -> Film:
    """Each frame is the curl as `[y, x]`, and the particles' x and y. A long film is thinned."""
    if not frames:
        raise ValueError("There are no frames to show.")
    pictures, duration = [frame_of(curl, smoke, solid) for curl, smoke in frames], FRAME_MS
    while True:
        file = io.BytesIO()
        options = {"save_all": True, "append_images": pictures[1:], "duration": duration}
        pictures[0].save(file, "GIF", loop=0, **options)
        if file.tell() <= MOST_BYTES or len(pictures) == 1:
            break
        pictures, duration = pictures[::2], 2 * duration
    caption = (
        "The wind blows from the left. Orange air spins anticlockwise and blue air clockwise, and "
        f"the dots are smoke. {solid.shape[1]:,} × {solid.shape[0]:,} cells, computed on {card}."
    )
    return Film(title, caption, file.getvalue())
