"""A CSR matrix times a vector, by equal shares in Numba, against cuSPARSE."""

from functools import partial

from helpers import lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest
from warpcheck.gpu.memory import fit


def spmv(skewed: bool) -> Contest:
    """Each rival finds its own division of the work in every call."""
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    lesson = lessons.load("16b", "make_product", "even_matrix", "skewed_matrix", "in_numba")
    side = fit(128, bytes_each=1500, dims=3)
    matrix = lesson.skewed_matrix(side**3, cupy) if skewed else lesson.even_matrix(side, cupy)
    x, y = cupy.random.default_rng(0).standard_normal((2, side**3), "float32")
    multiply = lesson.make_product(lesson.CSR(*lesson.in_numba(*matrix)))
    work = partial(multiply, *lesson.in_numba(x, y))
    work()
    products = matrix.values * x[matrix.columns].astype("float64")
    exact = cupy.diff(cupy.append(cupy.zeros(1), products.cumsum())[matrix.offsets])
    library = csr_matrix(matrix[::-1], shape=(x.size, x.size))
    library.has_canonical_format = True
    return Contest(
        (x.size, matrix.values.size),
        work,
        lambda: library @ x,
        library_name="cuSPARSE",
        amount=sum(array.nbytes for array in (*matrix, x, y)),
        unit="GB/s",
        error=float(cupy.linalg.norm(y - exact) / cupy.linalg.norm(exact)),
        tolerance=1e-5,
    )


BENCHMARKS = [
    Benchmark("spmv", partial(spmv, skewed=False), target=1.0),
    Benchmark("spmv_skewed", partial(spmv, skewed=True), target=0.9),
]
