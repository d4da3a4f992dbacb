"""The three kernels of the wind tunnel: its picture, its step and its drag."""

import numpy as np

from helpers.checking import Case, Exercise, InOut, Input, Mistake, Output, rules

EAST = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
NORTH = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHTS = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]
FLUID, SOLID, FAN = range(3)
NINE = {"f.shape[0]": "There are nine directions."}


def parcels(rows, cols):
    return Input((9, rows, cols), low=0.02, high=0.2)


def kinds(rows, cols):
    return Input((rows, cols), "uint8", values=np.arange(rows * cols).reshape(rows, -1) * 5 % 7 % 3)


def curl_case(rows, cols):
    return Case(ux=Input((rows, cols)), uy=Input((rows, cols)), out=Output((rows, cols)))


def across(u, axis):
    return (np.roll(u, -1, axis) - np.roll(u, 1, axis)) / 2


def curl_solution():
    """It is a stencil with four neighbours, and a thread for each cell. `cuda.grid(2)` gives the
    column first, so that the lanes of a warp read along a row.

    At the edges, `wrap` takes the neighbour from the opposite side, so no cell is a special case.
    """
    from numba import cuda, float32

    @cuda.jit(device=True)
    def wrap(i, size):
        return i + size if i < 0 else i - size if i >= size else i

    @cuda.jit
    def curl_kernel(ux, uy, out):
        (x, y), (rows, cols) = cuda.grid(2), out.shape
        if x < cols and y < rows:
            along = uy[y, wrap(x + 1, cols)] - uy[y, wrap(x - 1, cols)]
            up = ux[wrap(y + 1, rows), x] - ux[wrap(y - 1, rows), x]
            out[y, x] = (along - up) / float32(2)

    def curl(ux, uy, out):
        rows, cols = out.shape
        curl_kernel[((cols + 63) // 64, (rows + 3) // 4), (64, 4)](ux, uy, out)

    return curl


CURL = Exercise(
    id="tunnel_curl",
    title="See the whirls",
    language="numba",
    cases=[curl_case(*size) for size in [(3, 4), (5, 3), (1, 2), (37, 70)]],
    reference=lambda ux, uy: across(uy, 1) - across(ux, 0),
    mistakes=[
        Mistake(
            "sign",
            lambda ux, uy: across(ux, 0) - across(uy, 1),
            "Every sign is the opposite of what it should be.",
        ),
        Mistake(
            "axes_swapped",
            lambda ux, uy: across(uy, 0) - across(ux, 1),
            "`uy` is compared along y, and `ux` along x. It is the other way round, and the arrays "
            "are indexed `[y, x]`.",
        ),
        Mistake(
            "not_halved",
            lambda ux, uy: 2 * (across(uy, 1) - across(ux, 0)),
            "The two neighbours are two cells apart, so halve their difference.",
        ),
    ],
    hints=[
        "Take `x, y = cuda.grid(2)`, and guard both. The arrays are indexed `[y, x]`.",
        "The neighbour to the east is `uy[y, wrap(x + 1, cols)]`, and the one to the north is "
        "`ux[wrap(y + 1, rows), x]`.",
    ],
    solution=curl_solution,
)


def step_case(rows, cols, omega=1.25, wind=0.125):
    f, out = parcels(rows, cols), Output((9, rows, cols))
    return Case(f=f, kind=kinds(rows, cols), out=out, omega=omega, wind=wind)


def equilibrium(density, ux, uy):
    along = 3 * (EAST[:, None, None] * ux + NORTH[:, None, None] * uy)
    return WEIGHTS[:, None, None] * density * (1 + along + along**2 / 2 - 1.5 * (ux**2 + uy**2))


def stepped(f, kind, omega, wind, back=OPPOSITE, streams_into_walls=True):
    here = np.stack([np.roll(f[i], (NORTH[i], EAST[i]), (0, 1)) for i in range(9)])
    density = here.sum(0)
    ux, uy = (np.tensordot(way, here, 1) / density for way in (EAST, NORTH))
    fluid = here + omega * (equilibrium(density, ux, uy) - here)
    solid = (here if streams_into_walls else f)[back]
    return np.where(kind == SOLID, solid, np.where(kind == FAN, equilibrium(1, wind, 0), fluid))


def step_solution():
    """Every cell still pulls its nine parcels first. What it then stores depends on its kind, and
    it needs to know only its own kind, so the walls cost one byte for each cell.

    A solid cell stores each parcel under the opposite direction. On the next step, the neighbour
    that sent it pulls it back.

    The branches make a warp diverge only where an edge of the obstacle crosses it, which is rare.
    """
    from numba import cuda, float32

    EAST = (0, 1, 0, -1, 0, 1, -1, -1, 1)
    NORTH = (0, 0, 1, 0, -1, 1, 1, -1, -1)
    WEIGHTS = (16, 4, 4, 4, 4, 1, 1, 1, 1)
    OPPOSITE = (0, 3, 4, 1, 2, 7, 8, 5, 6)
    SOLID, FAN = 1, 2

    @cuda.jit(device=True)
    def wrap(i, size):
        return i + size if i < 0 else i - size if i >= size else i

    @cuda.jit(device=True)
    def pull(f, x, y, here):
        density = east = north = float32(0)
        for i in range(9):
            here[i] = f[i, wrap(y - NORTH[i], f.shape[1]), wrap(x - EAST[i], f.shape[2])]
            density += here[i]
            east += float32(EAST[i]) * here[i]
            north += float32(NORTH[i]) * here[i]
        return density, east / density, north / density

    @cuda.jit(device=True)
    def balanced(i, density, ux, uy):
        along = float32(3 * EAST[i]) * ux + float32(3 * NORTH[i]) * uy
        even = float32(1) - float32(1.5) * (ux * ux + uy * uy)
        share = even + along + float32(0.5) * along * along
        return density / float32(36) * float32(WEIGHTS[i]) * share

    @cuda.jit
    def tunnel_kernel(f, kind, out, omega, wind):
        x, y = cuda.grid(2)
        if x < f.shape[2] and y < f.shape[1]:
            mine, here = kind[y, x], cuda.local.array(9, f.dtype)
            density, ux, uy = pull(f, x, y, here)
            if mine == SOLID:
                for i in range(9):
                    out[i, y, x] = here[OPPOSITE[i]]
            elif mine == FAN:
                for i in range(9):
                    out[i, y, x] = balanced(i, float32(1), float32(wind), float32(0))
            else:
                for i in range(9):
                    out[i, y, x] = here[i] + float32(omega) * (
                        balanced(i, density, ux, uy) - here[i]
                    )

    def tunnel_step(f, kind, out, omega, wind):
        _, rows, cols = f.shape
        tunnel_kernel[((cols + 127) // 128, (rows + 1) // 2), (128, 2)](f, kind, out, omega, wind)

    return tunnel_step


STEP = Exercise(
    id="tunnel_walls",
    title="Add the walls and the fan",
    language="numba",
    task="repair",
    cases=[step_case(2, 3), step_case(4, 3, 0.5, 0.0625), step_case(5, 129, 1.875)],
    any_size=step_case,
    fixed_sizes=NINE,
    reference=lambda f, kind, omega, wind: stepped(f, kind, omega, wind),
    mistakes=[
        Mistake(
            "all_fluid",
            lambda f, kind, omega, wind: stepped(f, 0 * kind, omega, wind),
            "Every cell is treated as fluid.",
        ),
        Mistake(
            "no_fan",
            lambda f, kind, omega, wind: stepped(f, kind % 2, omega, wind),
            "The walls are right, but the fan's cells are treated as fluid.",
        ),
        Mistake(
            "passes_through",
            lambda f, kind, omega, wind: stepped(f, kind, omega, wind, back=slice(None)),
            "A solid cell stores each parcel under its own direction, so it passes through.",
        ),
        Mistake(
            "own_parcels_turned",
            lambda f, kind, omega, wind: stepped(f, kind, omega, wind, streams_into_walls=False),
            "A solid cell turns its own old parcels round. Turn those that have just arrived, in "
            "`here`.",
        ),
    ],
    rules=[
        rules.at_most("launches", 1, "Let the one kernel look at each cell's kind."),
        rules.no_float64("Wrap `wind` and each constant in `float32(...)`."),
    ],
    hints=[
        "Leave the pull as it is, and choose among three loops of stores by `kind[y, x]`.",
        "A solid cell stores `here[OPPOSITE[i]]` in `out[i, y, x]`.",
        "A cell of the fan stores `balanced(i, float32(1), float32(wind), float32(0))`.",
    ],
    solution=step_solution,
)


def drag_case(rows, cols):
    return Case(f=parcels(rows, cols), kind=kinds(rows, cols), drag=InOut(1, values=0))


def momentum(f, where):
    return np.tensordot(EAST, f, 1)[where].sum(keepdims=True)


def drag_solution():
    """A solid cell holds the parcels that it has just turned round. Each arrived with the opposite
    momentum, so the obstacle took twice what the cell now holds, with the other sign.

    An atomic for each solid cell is fine for a small obstacle, since the other cells do nothing but
    read one byte. With many solid cells, add up within each warp first, as in lesson 10.
    """
    from numba import cuda, float32

    EAST, SOLID = (0, 1, 0, -1, 0, 1, -1, -1, 1), 1

    @cuda.jit
    def drag_kernel(f, kind, drag):
        x, y = cuda.grid(2)
        if x < kind.shape[1] and y < kind.shape[0] and kind[y, x] == SOLID:
            east = float32(0)
            for i in range(9):
                east += float32(EAST[i]) * f[i, y, x]
            cuda.atomic.add(drag, 0, float32(-2) * east)

    def add_drag(f, kind, drag):
        rows, cols = kind.shape
        drag_kernel[((cols + 63) // 64, (rows + 3) // 4), (64, 4)](f, kind, drag)

    return add_drag


DRAG = Exercise(
    id="tunnel_drag",
    title="Sum the drag",
    language="numba",
    cases=[drag_case(2, 3), drag_case(5, 4), drag_case(19, 70)],
    any_size=drag_case,
    fixed_sizes=NINE,
    reference=lambda f, kind, drag: drag - 2 * momentum(f, kind == SOLID),
    mistakes=[
        Mistake(
            "sign",
            lambda f, kind: 2 * momentum(f, kind == SOLID),
            "That is the force on the air. The force on the obstacle has the other sign.",
        ),
        Mistake(
            "counted_once",
            lambda f, kind: -momentum(f, kind == SOLID),
            "A parcel that bounces gives up twice its momentum.",
        ),
        Mistake(
            "fan_counted",
            lambda f, kind: -2 * momentum(f, kind != FLUID),
            "The fan's cells are counted too. Only those that are `SOLID` belong to the obstacle.",
        ),
    ],
    hints=[
        "Give each cell a thread, and let only those with `kind[y, x] == SOLID` do anything.",
        "A cell's momentum to the east is the sum of `EAST[i] * f[i, y, x]`. Many threads add to "
        "`drag[0]`, so use `cuda.atomic.add`.",
    ],
    solution=drag_solution,
)
