"""Guesses at why values are wrong.

Each computes what a common mistake would give, and speaks up only if the answer gave just that.
If the values fit two different mistakes, neither is named.
"""

import inspect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warpcheck.explain.coverage import Context
from warpcheck.explain.wording import first, listed
from warpcheck.spec.buffers import decode, garbage, widened
from warpcheck.spec.comparison import Mismatch, differs

MAX_GUESSED_SIZE = 100_000
Guesses = Iterator[tuple[str, str]]  # a label, and the words


@dataclass
class Guess:
    label: str
    words: str
    certain: bool = True  # False if it only describes the values, and a larger case may say more


def best_guess(found: Mismatch, context: Context) -> Guess | None:
    seen = [length for launch in context.launches for length in (*launch.tile, *launch.block)]
    tiles = [n for n in dict.fromkeys([*seen, *(2**k for k in range(2, 13))]) if n > 1]
    # From the most specific evidence to the least.
    tiers = [garbage_or_nan(found)]
    if np.isinf(found.got).any() and found.got.size <= MAX_GUESSED_SIZE:
        tiers.insert(0, invited(found, tiles))  # infinity may be padding, and no overflow
    sizes = [found.got.size, *(x.size for x in found.reference.inputs.values())]
    if found.reference.case.twist:  # among zeros and ties, too many guesses fit by chance
        tiers += [invited(found, tiles)]
    elif max(sizes) <= MAX_GUESSED_SIZE:
        own = [tile for tile in tiles if tile in seen]
        tiers += [invited(found, tiles), integer_total(found, context)]
        reduced = [name for name, x in found.reference.inputs.items() if x.size > found.got.size]
        if not all(adds_up(found, name) for name in reduced):
            tiers.append(started_at_zero(found))
        tiers += [partial_sum(found, own), partial_sum(found, tiles)]
        if found.got.size > 1:  # one number matches too many guesses
            mixed_up = itertools.chain(
                local_index(found), transposed(found, tiles), wrong_formula(found)
            )
            tiers += [strides_ignored(found), mixed_up, distorted(found)]
    for tier in [*tiers, narrow_type(found, context)]:
        if guesses := list(dict.fromkeys(tier)):
            return singled_out(guesses)
    floats = found.got.dtype.kind == "f" == found.expected.dtype.kind
    if floats and not differs(found.got, found.expected, 0.01).any():
        return Guess("imprecise", "That is close, but further off than rounding explains.", False)
    return None


def singled_out(guesses: list[tuple[str, str]]) -> Guess | None:
    label, words = guesses[0]
    if any(other != label for other, _ in guesses):
        return None
    if label == "partial_sum" and len(guesses) > 1:
        return Guess(label, words.partition(":")[0] + ".", certain=False)
    return Guess(label, words)


def invited(found: Mismatch, tiles: list[int]) -> Guesses:
    """The mistakes that the Spec itself lists."""
    for mistake in found.reference.spec.mistakes:
        by_tile = "tile" in inspect.signature(mistake.gives).parameters
        choices = [{"tile": tile} for tile in tiles] if by_tile else [{}]
        if any(found.matches_given(mistake.gives, **choice) for choice in choices):
            yield mistake.label, mistake.cause


def garbage_or_nan(found: Mismatch) -> Guesses:
    got, expected = found.got[found.wrong], found.expected[found.wrong]
    fresh = garbage("float32" if got.dtype.kind in "fb" else got.dtype)
    if not np.isfinite(got).all():
        words = (
            "That comes from an overflow (in `exp`, say), from 0 / 0, log(0) or inf - inf, or from "
            "reading out of bounds, where the check keeps NaN."
        )
        yield "not_finite", words
    elif np.allclose(got - float(fresh), expected, 0, abs(fresh) / 100):
        words = (
            f"That is the right value added to the garbage in fresh memory, here {fresh:g}. "
            "Assign with `=`, or set the array to zero before adding to it."
        )
        yield "not_zeroed", words


def integer_total(found: Mismatch, context: Context) -> Guesses:
    """C++ lets floats be added to an integer variable, without a word."""
    inputs = found.reference.inputs
    if not inputs or any(x.dtype.kind != "f" for x in inputs.values()):
        return
    names = [name for launch in context.launches for name in launch.facts.integer_totals]
    if names and found.matches_given(**{k: np.trunc(x) for k, x in inputs.items()}):
        words = f"`{names[0]}` is declared as an integer, so each sum loses its fraction."
        yield "truncated", f"{words} Give it the type of the elements, such as `float`."


def adds_up(found: Mismatch, name: str) -> bool:
    """False if the result picks one element of that input, as a maximum or a minimum does."""
    return not np.isin(found.expected, found.reference.inputs[name]).all()


def started_at_zero(found: Mismatch) -> Guesses:
    for extreme, word in (np.maximum, "maximum"), (np.minimum, "minimum"):
        if found.expected.dtype.kind != "b" and found.matches(extreme(found.expected, 0)):
            side = "below" if word == "maximum" else "above"
            yield (
                "wrong_identity",
                (
                    f"The result is 0 wherever it should be {side} 0. Does a {word} start from 0, "
                    "or do spare lanes hold 0? Use an infinity."
                ),
            )


def partial_sum(found: Mismatch, tiles: list[int]) -> Guesses:
    """Leave out some of the terms, along each axis that the result may sum over."""
    inputs = found.reference.inputs
    name, x = next(iter(inputs.items()), ("", found.expected))
    multiplies = len(inputs) > 1 and all(other.ndim == 2 for other in inputs.values())
    if not name or not (x.size > found.expected.size or multiplies):
        return
    if not adds_up(found, name):
        return
    if not found.got.any():
        words = "Nothing was added up. Is the number of tiles rounded up, and is the sum a `+=`?"
        yield "empty_sum", words
        return
    for axis, n in enumerate(x.shape):
        position = np.arange(n).reshape([-1 if a == axis else 1 for a in range(x.ndim)])
        choices = []
        for tile in (tile for tile in tiles if tile < n):
            last = (n - 1) // tile * tile
            choices += [
                (0, tile, "only the first tile is accumulated. Do loop and grid reach them all?"),
                (0, last, "the last tile or block is left out. Is their number rounded up?"),
                (last, n, "only the last tile is kept. Is the total reset inside the loop?"),
            ]
        choices += [
            (0, n - 1, "the last term is left out. Does the loop stop one short?"),
            (1, n, "the first term is left out. Does the loop start at 0?"),
            (n - 1, n, "only the last term is kept. Is there an `=` where `+=` belongs?"),
        ]
        named = {(low, high) for low, high, _ in choices}
        for tile in (tile for tile in tiles[:3] if tile < n):
            words = "the loop stops early. Is its count taken from the right dimension?"
            ends = range(2 * tile, n, tile)[:8]
            choices += [(0, end, words) for end in ends if (0, end) not in named]
        for low, high, advice in dict.fromkeys(choices) if n > 1 else ():
            if found.matches_given(**{name: x * ((low <= position) & (position < high))}):
                terms = listed("term", np.arange(low, high))
                yield "partial_sum", f"That is what {terms} alone would give, of {n}: {advice}"


def local_index(found: Mismatch) -> Guesses:
    expected = found.expected
    if expected.ndim == 1 and (period := first(found.wrong)[0]) > 1:
        local = np.arange(expected.size) % period
        alike = {name: x for name, x in found.reference.inputs.items() if x.shape == local.shape}
        one_input = (found.matches_given(**{name: x[local]}) for name, x in alike.items())
        if found.matches(expected[local]) or any(one_input):
            words = (
                f"Every block works on the first {period} elements again: a local index, counted "
                "within the block, stands where the global index belongs."
            )
            yield "local_index", words
    if expected.size > 4 and found.wrong.mean() > 0.5:
        got = found.got.ravel()[1:-1]
        if not all(differs(got, np.roll(expected, by).ravel()[1:-1], 1e-4).any() for by in (1, -1)):
            yield "off_by_one", "Each element holds its neighbour's value: an index is off by one."


def flips(x: np.ndarray, tiles: list[int]) -> Iterator[np.ndarray]:
    """What a matrix turns into when rows are taken for columns: all over, or within each tile."""
    if x.ndim != 2 or min(x.shape) < 2:
        return
    yield x.T.reshape(x.shape)
    yield x.reshape(x.shape[::-1]).T
    for tile in tiles[:4]:
        padded = np.pad(x, [(0, -length % tile) for length in x.shape]) if tile <= 128 else x[:0]
        if padded.size:
            cut = padded.reshape(-1, tile, padded.shape[1] // tile, tile)
            yield cut.transpose(0, 3, 2, 1).reshape(padded.shape)[: len(x), : x.shape[1]]


def strides_ignored(found: Mismatch) -> Guesses:
    for name, x in found.reference.inputs.items():
        buffer = found.reference.buffers[name]
        if not buffer.array.flags.c_contiguous:
            flat = decode(buffer.original[buffer.offset :][: x.size], buffer.dtype)
            if found.matches_given(**{name: widened(flat).reshape(x.shape)}):
                yield "strides_ignored", f"`{name}` is read as if contiguous. Use its strides."


def transposed(found: Mismatch, tiles: list[int]) -> Guesses:
    if any(map(found.matches, flips(found.expected, tiles))):
        yield "transposed", "The result is transposed: rows and columns are swapped somewhere."
    for name, x in found.reference.inputs.items():
        if any(found.matches_given(**{name: other}) for other in flips(x, tiles)):
            yield "transposed", f"`{name}`, or its tile, is read transposed: swap row and column."


def wrong_formula(found: Mismatch) -> Guesses:
    inputs, got = found.reference.inputs, found.got
    for name, x in inputs.items():
        if got.any() and found.matches_given(**{name: np.zeros_like(x)}):
            yield "input_ignored", f"That is the result without `{name}`: is it used?"
        if found.matches_given(**{name: -x}):
            yield "wrong_sign", f"That is the result for `-{name}`: a sign is wrong."
    for (one, x), (other, y) in itertools.permutations(inputs.items(), 2):
        if x.shape == y.shape:
            if found.matches_given(**{one: y, other: x}):
                yield "inputs_swapped", f"That is the result with `{one}` and `{other}` swapped."
            if found.matches_given(**{other: x}):
                yield "input_ignored", f"`{one}` is read where `{other}` belongs."
            if x.shape == got.shape and found.matches(x * y) and got.any():
                yield "wrong_operator", f"That is `{one} * {other}`, element by element."


def distorted(found: Mismatch) -> Guesses:
    got, expected = found.got, found.expected
    every = "Every element" if found.wrong.all() else "Each wrong element"
    if got.size > 3 and got.any() and expected.dtype.kind != "b" and np.ptp(expected) > 0:
        top = np.unravel_index(abs(expected).argmax(), expected.shape)
        factor, offset = float(got[top]) / expected[top], float(got[top]) - expected[top]
        if abs(factor - 1) > 0.01 and found.matches(expected * factor):
            yield "wrong_scale", f"{every} is {factor:.4g} times what it should be."
        if abs(offset) > 0.01 and found.matches(expected + offset):
            yield "wrong_offset", f"{every} is off by {offset:.4g}."
        if found.matches(np.trunc(expected)) or found.matches(np.floor(expected)):
            yield "truncated", "The fractions are cut off: is a value an integer by mistake?"


def narrow_type(found: Mismatch, context: Context) -> Guesses:
    """Only where the kernel has such a type, and the error is no more than it would cause."""
    if not found.got.dtype.kind == "f" == found.expected.dtype.kind:
        return
    code = "\n".join(launch.instructions for launch in context.launches)
    given = {buffer.dtype for buffer in found.reference.buffers.values()}
    signs = {
        "bfloat16": (r"\.bf16", 2e-2),
        "float16": (r"\.f16", 3e-3),
        "TF32": (r"\.tf32", 3e-3),
    }
    if "float16" in given:
        signs["sums in float16"] = (r"(add|fma)[.\w]*\.f16|\.f16\.f16\.f16\.f16", 2e-2)
    for kind, (pattern, error) in signs.items():
        possible = kind not in given and (context.on_gpu or kind != "TF32")  # no trace has TF32
        if (
            possible
            and re.search(pattern, code)
            and not differs(found.got, found.expected, error).any()
        ):
            words = (
                "That is close, but further off than rounding explains. The kernel uses "
                f"{kind}, which keeps fewer digits."
            )
            yield "imprecise", words
