"""Quantising a row, and a product with weights of four bits."""

import numpy as np

from helpers.checking import Case, Exercise, Input, Mistake, Output, rules


def clear_of_ties(rng, shape):
    """Rows of unlike sizes, with no value so near halfway that two right answers could differ."""
    steps = rng.integers(-126, 127, shape) + rng.uniform(-0.45, 0.45, shape)
    rows = np.arange(shape[0])
    steps[rows, (rows - 1) % shape[1]] = np.where(rows % 2, 127, -127)
    return steps * 10 ** rng.uniform(-4, 0, (shape[0], 1))


def quantize_case(rows, cols):
    x = Input((rows, cols), values=clear_of_ties)
    return Case(x=x, q=Output((rows, cols), "int8"), scales=Output(rows))


def quantized(x, to_whole=np.rint, size=np.abs):
    scales = size(x).max(axis=1) / 127
    return to_whole(x / scales[:, None]).astype(np.int64).astype(np.int8), scales


def quantize_solution():
    """One program holds one row, as in lesson 10's softmax, so the row is read once for both its
    largest size and its quotients. The spare lanes hold 0, which is never the largest size.

    A conversion to an integer cuts the fraction off. That doubles the error, and always towards
    zero, so every sum made from the row would come out too small. Adding a half and taking the
    floor rounds to the nearest.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def quantize_kernel(x, q, scales, cols, BLOCK: tl.constexpr):
        row, col = tl.program_id(0), tl.arange(0, BLOCK)
        values = tl.load(x + row * cols + col, col < cols, other=0.0)
        scale = tl.max(tl.abs(values)) / 127
        tl.store(q + row * cols + col, tl.floor(values / scale + 0.5).to(tl.int8), col < cols)
        tl.store(scales + row, scale)

    def quantize_rows(x, q, scales):
        rows, cols = x.shape
        quantize_kernel[(rows,)](x, q, scales, cols, BLOCK=triton.next_power_of_2(cols))

    return quantize_rows


QUANTIZE = Exercise(
    id="quantize_rows",
    title="Quantise each row",
    language="triton",
    cases=[quantize_case(2, 5), quantize_case(7, 3), quantize_case(5, 64), quantize_case(9, 1025)],
    any_size=lambda rows: quantize_case(rows, 3),
    fixed_sizes={"x.shape[1]": "The task says that a row fits in a block."},
    reference=lambda x: quantized(x),
    mistakes=[
        Mistake(
            "truncated",
            lambda x: quantized(x, lambda steps: np.trunc(steps * (1 + 1e-9))),
            "The quotients are cut off towards zero, which is what a conversion to an integer "
            "does. Round them first.",
        ),
        Mistake(
            "half_then_truncated",
            lambda x: quantized(x, lambda steps: np.trunc(steps + 0.5)),
            "Adding a half before the conversion rounds only positive numbers: the conversion "
            "cuts towards zero. Take `tl.floor` in between.",
        ),
        Mistake(
            "signed_maximum",
            lambda x: quantized(x, size=np.positive),
            "The scale comes from the largest positive value, so a larger negative one doesn't "
            "fit in `int8`. Take `tl.abs` first.",
        ),
    ],
    rules=[rules.at_most("global_loads", lambda x: x.size, "Load each row once, and keep it.")],
    hints=[
        "Give each program one row, in a block of `triton.next_power_of_2(cols)` lanes. The "
        "row's largest size may belong to a negative number.",
        "The scale is `tl.max(tl.abs(values)) / 127`. What does `.to(tl.int8)` make of 2.9?",
        "Store `tl.floor(values / scale + 0.5).to(tl.int8)`.",
    ],
    solution=quantize_solution,
)

GROUP = 32


def int4_case(groups, cols):
    return Case(
        x=Input(groups * GROUP, "float16"),
        packed=Input((groups * GROUP // 2, cols), "uint8", low=0, high=255),
        scales=Input((groups, cols), low=0.1, high=2),
        out=Output(cols),
    )


def int4_product(x, packed, scales, order=(0, 1), signed=lambda stored: stored - 8):
    halves = packed & 15, packed >> 4
    stored = np.stack([halves[half] for half in order], axis=1).reshape(len(x), -1)
    return x @ (signed(stored) * scales.repeat(GROUP, axis=0))


def int4_solution():
    """Each step of the loop takes one group: 16 rows of bytes, which are 32 rows of weights. There
    is no need to put the two halves back in order, since a sum doesn't care: the low halves meet
    the even elements of `x`, and the high halves the odd ones.

    The halves become floats before the 8 comes off, because an unsigned 3 less 8 is 251. And the
    scale changes from group to group, so it can't wait for the epilogue as it did with `int8`.
    It can still wait for the group's sum, which makes one multiplication do for 32 weights.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def int4_kernel(x, packed, scales, out, groups, cols):
        col = tl.program_id(0) * 64 + tl.arange(0, 64)
        total = tl.zeros((64,), tl.float32)
        for group in range(groups):
            pair = group * 16 + tl.arange(0, 16)[:, None]
            both = tl.load(packed + pair * cols + col, col < cols, other=0)
            low, high = (both & 15).to(tl.float32) - 8, (both >> 4).to(tl.float32) - 8
            terms = tl.load(x + 2 * pair) * low + tl.load(x + 2 * pair + 1) * high
            scale = tl.load(scales + group * cols + col, col < cols, other=0.0)
            total += tl.sum(terms, axis=0) * scale
        tl.store(out + col, total, col < cols)

    def int4_matvec(x, packed, scales, out):
        int4_kernel[(triton.cdiv(len(out), 64),)](x, packed, scales, out, *scales.shape)

    return int4_matvec


INT4 = Exercise(
    id="int4_matvec",
    title="Multiply by weights of four bits",
    language="triton",
    cases=[int4_case(1, 3), int4_case(3, 2), int4_case(2, 65), int4_case(5, 300)],
    any_size=int4_case,
    reference=lambda x, packed, scales: int4_product(x, packed, scales),
    mistakes=[
        Mistake(
            "halves_swapped",
            lambda x, packed, scales: int4_product(x, packed, scales, order=(1, 0)),
            "The halves are swapped. The low four bits hold the even row.",
        ),
        Mistake(
            "offset_kept",
            lambda x, packed, scales: int4_product(x, packed, scales, signed=lambda n: n),
            "The stored numbers run from 0 to 15, and the 8 was never taken off.",
        ),
        Mistake(
            "wrapped_round",
            lambda x, packed, scales: int4_product(
                x, packed, scales, signed=lambda n: (n - 8) % 256
            ),
            "The 8 is taken off while the numbers are unsigned, so 3 - 8 wraps round to 251. "
            "Convert them first.",
        ),
        Mistake(
            "first_scale",
            lambda x, packed, scales: int4_product(x, packed, scales[:1].repeat(len(scales), 0)),
            "Every group gets the first group's scale. Each has its own row of `scales`.",
        ),
    ],
    rules=[rules.at_most("launches", 1, "Unpack in the kernel that multiplies.")],
    hints=[
        "Give each program some columns, and let each step of its loop take one group: 16 rows of "
        "`packed` and one row of `scales`.",
        "`both & 15` and `both >> 4` are the halves. If `pair` is a column of row numbers in "
        "`packed`, they belong with `x + 2 * pair` and `x + 2 * pair + 1`.",
        "`low = (both & 15).to(tl.float32) - 8`, and likewise `high`. Add "
        "`tl.sum(even * low + odd * high, axis=0) * scale` to the total.",
    ],
    solution=int4_solution,
)
