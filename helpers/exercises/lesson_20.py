"""Three kernels of a Llama's layer: its norm, its rotation and its matrix-vector product."""

import numpy as np

from helpers.checking import Case, Exercise, Input, Mistake, Output, rules


def norm_case(rows, width, loudness=1.0, eps=1e-5):
    return Case(
        x=Input((rows, width), low=-loudness, high=loudness),
        weight=Input(width, "float16", low=-2, high=2),
        out=Output((rows, width), "float16"),
        eps=eps,
    )


def normed(x, weight, eps):
    return x * weight / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + eps)


def norm_over_block(x, weight, eps):
    block = 1 << (x.shape[1] - 1).bit_length()
    return x * weight / np.sqrt(np.sum(x * x, axis=1, keepdims=True) / block + eps)


def norm_solution():
    """One program takes one row. The spare lanes load zeros, which add nothing to the sum, and the
    mean divides by the true width and not by the block.

    All the arithmetic is `float32`, and the store does the one rounding. That matters in a real
    model: a few elements of `x` are in the thousands, and their squares are far beyond `float16`.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def norm_kernel(x, weight, out, width, eps, BLOCK: tl.constexpr):
        row, col = tl.program_id(0), tl.arange(0, BLOCK)
        values = tl.load(x + row * width + col, col < width, other=0.0)
        values *= tl.rsqrt(tl.sum(values * values) / width + eps)
        tl.store(out + row * width + col, values * tl.load(weight + col, col < width), col < width)

    def llama_norm(x, weight, out, eps):
        rows, width = x.shape
        norm_kernel[(rows,)](x, weight, out, width, eps, triton.next_power_of_2(width))

    return llama_norm


NORM = Exercise(
    id="llama_norm",
    title="The model's norm",
    language="triton",
    cases=[
        norm_case(2, 5),
        norm_case(3, 8, loudness=0.002),
        norm_case(1, 576, loudness=20_000),
        norm_case(5, 2049, loudness=0.05, eps=1e-3),
    ],
    fixed_sizes={"x.shape[1]": "The task says that a row fits in a block."},
    reference=normed,
    mistakes=[
        Mistake(
            "mean_over_block",
            norm_over_block,
            "The sum of the squares is divided by `BLOCK`. The row has only `width` elements.",
        ),
        Mistake("no_weight", lambda x, eps: normed(x, 1, eps), "The weights are left out."),
        Mistake(
            "no_epsilon",
            lambda x, weight: normed(x, weight, 0),
            "`eps` is left out. Add it to the mean, under the root.",
        ),
    ],
    rules=[rules.at_most("launches", 1, "Do it all in one kernel.")],
    hints=[
        "Each program loads one row. What must the spare lanes hold, to add nothing to a sum?",
        "The factor is `tl.rsqrt(tl.sum(values * values) / width + eps)`. Multiply the row by it "
        "and by the weights, and store under the same mask.",
    ],
    solution=norm_solution,
)


def rotate_case(tokens, heads, dim):
    x, turn = (tokens, heads, dim), Input((tokens, dim // 2), low=-1, high=1)
    return Case(x=Input(x, "float16"), cos=turn, sin=turn, out=Output(x, "float16"))


def rotated(x, cos, sin):
    (a, b), cos, sin = np.split(x, 2, axis=2), cos[:, None], sin[:, None]
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], axis=2)


def neighbours_rotated(x, cos, sin):
    halves = rotated(np.concatenate([x[..., ::2], x[..., 1::2]], axis=2), cos, sin)
    return np.stack(np.split(halves, 2, axis=2), axis=3).reshape(x.shape)


def rotated_with_new_value(x, cos, sin):
    first, second = np.split(rotated(x, cos, sin), 2, axis=2)[0], np.split(x, 2, axis=2)[1]
    return np.concatenate([first, first * sin[:, None] + second * cos[:, None]], axis=2)


def rotate_solution():
    """A program takes one token. Its tile has a row for each head and a column for each pair, and
    it loads two such tiles: the first halves, and the second halves, `HALF` further on.

    The angles depend on the token and the pair but not on the head, so one row of `cos` and of
    `sin` is broadcast down the tile. Those are `float32`, which makes the products `float32` too.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def rotate_kernel(x, cos, sin, out, heads, HEADS: tl.constexpr, HALF: tl.constexpr):
        token, head, pair = tl.program_id(0), tl.arange(0, HEADS)[:, None], tl.arange(0, HALF)
        at, real = (token * heads + head) * 2 * HALF + pair, head < heads
        a, b = tl.load(x + at, real), tl.load(x + at + HALF, real)
        c, s = tl.load(cos + token * HALF + pair), tl.load(sin + token * HALF + pair)
        tl.store(out + at, a * c - b * s, real)
        tl.store(out + at + HALF, a * s + b * c, real)

    def llama_rotate(x, cos, sin, out):
        tokens, heads, dim = x.shape
        rotate_kernel[(tokens,)](x, cos, sin, out, heads, triton.next_power_of_2(heads), dim // 2)

    return llama_rotate


ROTATE = Exercise(
    id="llama_rotate",
    title="Rotate the queries and keys",
    language="triton",
    cases=[rotate_case(*size) for size in [(1, 1, 4), (3, 2, 4), (2, 12, 64), (5, 33, 16)]],
    any_size=lambda tokens: rotate_case(tokens, 3, 4),
    fixed_sizes={
        "x.shape[1]": "The task gives a tile that holds all the heads.",
        "x.shape[2]": "The task says that dim is a power of two.",
        "cos.shape[1]": "It is half of dim.",
    },
    reference=rotated,
    mistakes=[
        Mistake(
            "neighbours_paired",
            neighbours_rotated,
            "Neighbours are paired. In these weights, element `i` goes with element `i + HALF`.",
        ),
        Mistake(
            "turned_backwards",
            lambda x, cos, sin: rotated(x, cos, -sin),
            "The pairs turn the wrong way. The minus belongs in the first half's formula.",
        ),
        Mistake(
            "first_tokens_angles",
            lambda x, cos, sin: rotated(x, cos[:1], sin[:1]),
            "Every token gets the angles of the first. Each has its own row of `cos` and `sin`.",
        ),
        Mistake(
            "new_value_used",
            rotated_with_new_value,
            "The second half is made from the first half's new values. Both need the old ones.",
        ),
    ],
    rules=[rules.at_most("launches", 1, "Turn both halves in one kernel.")],
    hints=[
        "Make a tile of `HEADS` by `HALF` offsets, which points at the first half of each head. "
        "The second halves lie `HALF` further on. Mask the rows past `heads`.",
        "A head starts at `(token * heads + head) * 2 * HALF`, and the token's angles at "
        "`token * HALF`.",
        "With the halves in `a` and `b`, store `a * c - b * s` in the first, and `a * s + b * c` "
        "in the second.",
    ],
    solution=rotate_solution,
)


def matvec_case(cols, depth):
    x, w = Input(depth, "float16"), Input((cols, depth), "float16")
    return Case(x=x, w=w, out=Output(cols, "float16"))


def last_step_only(x, w, tile):
    start = (len(x) - 1) // tile * tile
    return w[:, start:] @ x[start:]


def matvec_solution():
    """Each result is the dot product of `x` with one row of `w`, so a program reads whole rows, and
    every load is coalesced. It shares each piece of `x` among all its rows.

    The totals stay spread over the lanes during the loop, in `float32`, and are added up once at
    the end. Converting one factor is enough to make the product `float32`.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def matvec_kernel(x, w, out, cols, depth, COLS: tl.constexpr, STEP: tl.constexpr):
        col = tl.program_id(0) * COLS + tl.arange(0, COLS)
        totals = tl.zeros((COLS, STEP), tl.float32)
        for start in range(0, depth, STEP):
            k = start + tl.arange(0, STEP)[None, :]
            tile = tl.load(w + col[:, None] * depth + k, (col[:, None] < cols) & (k < depth), 0.0)
            totals += tile * tl.load(x + k, k < depth, 0.0).to(tl.float32)
        tl.store(out + col, tl.sum(totals, axis=1), col < cols)

    def llama_matvec(x, w, out):
        cols, depth = w.shape
        matvec_kernel[(triton.cdiv(cols, 32),)](x, w, out, cols, depth, 32, 256, num_warps=8)

    return llama_matvec


MATVEC = Exercise(
    id="llama_matvec",
    title="One row times a matrix",
    language="triton",
    cases=[matvec_case(*size) for size in [(3, 5), (33, 4), (7, 257), (70, 1100)]],
    reference=lambda x, w: w @ x,
    mistakes=[
        Mistake(
            "transposed",
            lambda x, w: x @ w.reshape(w.shape[::-1]),
            "`w` is read as depth x cols. It has a row for each result, `depth` long.",
        ),
        Mistake(
            "last_step_only",
            last_step_only,
            "Only the last step's products are counted. Add each step's to a total, with `+=`.",
        ),
    ],
    rules=[
        rules.at_most("launches", 1, "Loop along the depth in the kernel."),
        rules.at_most("global_stores", lambda out: out.size, "Store only the results, once."),
    ],
    hints=[
        "Keep a `float32` tile of `COLS` by `STEP` totals. Each step loads that much of `w`, and "
        "`STEP` elements of `x`, which broadcast down the tile.",
        "Mask the tile of `w` along both axes, with `other=0.0`. After the loop, store "
        "`tl.sum(totals, axis=1)`.",
    ],
    solution=matvec_solution,
)
