"""One step of the wind tunnel, with its walls and its fan, against a copy and against CuPy."""

from functools import partial
from typing import Any

from helpers import exercises, lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest
from warpcheck.gpu.memory import fit

WIND = 0.125


def wind_tunnel(against_cupy: bool) -> Contest:
    """The kernel is the course's solution of the exercise that adds the walls."""
    import cupy
    from numba import cuda

    lesson = lessons.load("16c", "plain_step", "make_tunnel", "plate", "OPPOSITE")
    side = fit(4096, bytes_each=700, dims=2)
    cells, omega, _ = lesson.make_tunnel(lesson.plate, side, side, 1000, WIND)
    cells[[0, -1]] = lesson.SOLID
    kind, f = cupy.asarray(cells), cupy.random.default_rng(0).random((9, side, side), "float32")
    f, out, omega = f / 10 + 0.05, cupy.empty_like(f), float(omega)
    fan = cupy.asarray(lesson.equilibrium(1, WIND, 0), "float32")[:, None, None]

    def in_cupy(f: Any) -> Any:
        moves = [(lesson.NORTH[i], lesson.EAST[i]) for i in range(9)]
        here = cupy.stack([cupy.roll(f[i], moves[i], (0, 1)) for i in range(9)])
        fluid = here + omega * (
            lesson.equilibrium(here.sum(0), *lesson.velocity(here), cupy) - here
        )
        turned = cupy.stack([here[i] for i in lesson.OPPOSITE])
        return cupy.where(kind == lesson.SOLID, turned, cupy.where(kind == lesson.FAN, fan, fluid))

    arrays = (cuda.as_cuda_array(x, sync=False) for x in (f, kind, out))
    work = partial(exercises.find("tunnel_walls").solution(), *arrays, omega, WIND)
    work()
    exact = in_cupy(f.astype("float64"))
    return Contest(
        (side, side),
        work,
        partial(in_cupy, f) if against_cupy else partial(cupy.copyto, out, f),
        library_name="plain CuPy" if against_cupy else "copy",
        amount=2 * f.nbytes,
        unit="GB/s",
        error=float(cupy.linalg.norm(out - exact) / cupy.linalg.norm(exact)),
        tolerance=1e-6,
    )


BENCHMARKS = [
    Benchmark("wind_tunnel", partial(wind_tunnel, against_cupy=False), target=0.9),
    Benchmark("wind_tunnel_cupy", partial(wind_tunnel, against_cupy=True)),
]
