"""Two losses that write their own gradient, and the gradient of shared values."""

import numpy as np

from helpers.checking import Case, Exercise, InOut, Input, Mistake, Output, rules


def log_sum_exp(logits):
    return np.logaddexp.reduce(logits, axis=1)


def loss_case(words, targets, low=-4, high=4, **more):
    return Case(
        logits=InOut((len(targets), words), low=low, high=high),
        targets=Input(len(targets), "int64", values=targets),
        losses=Output(len(targets)),
        **more,
    )


def gradient_and_loss(logits, targets, z=0.0, factor=2):
    lse, counts = log_sum_exp(logits), targets >= 0
    is_target = np.arange(logits.shape[1]) == targets[:, None]
    gradient = np.exp(logits - lse[:, None]) * (1 + factor * z * lse[:, None]) - is_target
    loss = lse - np.where(is_target, logits, 0).sum(axis=1) + z * lse**2
    return np.where(counts[:, None], gradient, 0), np.where(counts, loss, 0)


def in_place_solution():
    """The loss read the target's logit after the row had been overwritten, so it got the gradient
    instead. Here the target's logit is picked out of `x`, which is already in registers. Merely
    moving the load above the store would leave a race: one thread of the program could overwrite
    that element before another has read it.

    And a row of padding was left as it was. With a separate array of zeros for the gradient that
    would do. In place, what is left is the logits, which would be taken for a gradient.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def short_loss_kernel(logits, targets, losses, words, BLOCK: tl.constexpr):
        token, col = tl.program_id(0), tl.arange(0, BLOCK)
        row, target = logits + token * words, tl.load(targets + token)
        if target < 0:
            tl.store(losses + token, 0.0)
            tl.store(row + col, 0.0, col < words)
        else:
            x = tl.load(row + col, col < words, other=-float("inf"))
            lse = tl.max(x) + tl.log(tl.sum(tl.exp(x - tl.max(x))))
            tl.store(row + col, tl.exp(x - lse) - tl.where(col == target, 1.0, 0.0), col < words)
            tl.store(losses + token, lse - tl.sum(tl.where(col == target, x, 0.0)))

    def short_loss(logits, targets, losses):
        tokens, words = logits.shape
        block = triton.next_power_of_2(words)
        short_loss_kernel[(tokens,)](logits, targets, losses, words, BLOCK=block)

    return short_loss


def read_too_late(logits, targets):
    gradient, _ = gradient_and_loss(logits, targets)
    at_target = gradient[np.arange(len(targets)), targets.clip(0)]
    return gradient, np.where(targets < 0, 0, log_sum_exp(logits) - at_target)


IN_PLACE = Exercise(
    id="repair_loss_in_place",
    title="Repair the loss that overwrites its input",
    language="triton",
    task="repair",
    cases=[
        loss_case(5, [2, 0]),
        loss_case(6, [5, -100, 1, -1]),
        loss_case(1000, [999, -100, 0], low=80, high=100),
    ],
    any_size=lambda tokens: loss_case(5, np.arange(tokens) % 6 - 1),
    fixed_sizes={"logits.shape[1]": "The task says that a row fits in a block."},
    reference=lambda logits, targets: gradient_and_loss(logits, targets),
    mistakes=[
        Mistake(
            "read_too_late",
            read_too_late,
            "The loss uses the target's gradient in place of its logit. What does the row hold by "
            "the time that it is loaded?",
        ),
    ],
    hints=[
        "Go through the `else`. What is at `row + target` when the last line loads it?",
        "The logit is still in `x`: it is `tl.sum(tl.where(col == target, x, 0.0))`. Now, what "
        "does a row of padding hold after the kernel?",
        "For padding, add `tl.store(row + col, 0.0, col < words)`.",
    ],
    solution=in_place_solution,
)


def z_solution():
    """The gradient of `lse` is the softmax. So that of `z * lse**2` is `2 * z * lse` times the
    softmax, and the whole is `softmax * (1 + 2 * z * lse)`, less 1 at the target.

    The target's logit is loaded before the first walk, whose sums make all the program's threads
    meet before any of them overwrites the row.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def z_loss_kernel(logits, targets, losses, words, z, BLOCK: tl.constexpr):
        token = tl.program_id(0)
        row, target = logits + token * words, tl.load(targets + token)
        target_logit, row_max, row_sum = tl.load(row + target), -float("inf"), 0.0
        for start in range(0, words, BLOCK):
            col = start + tl.arange(0, BLOCK)
            x = tl.load(row + col, col < words, other=-float("inf"))
            new_max = tl.maximum(row_max, tl.max(x))
            row_sum = row_sum * tl.exp(row_max - new_max) + tl.sum(tl.exp(x - new_max))
            row_max = new_max
        lse = row_max + tl.log(row_sum)
        tl.store(losses + token, lse - target_logit + z * lse * lse)

        for start in range(0, words, BLOCK):
            col = start + tl.arange(0, BLOCK)
            softmax = tl.exp(tl.load(row + col, col < words) - lse)
            gradient = softmax * (1 + 2 * z * lse) - tl.where(col == target, 1.0, 0.0)
            tl.store(row + col, gradient, col < words)

    def z_loss(logits, targets, losses, z):
        tokens, words = logits.shape
        z_loss_kernel[(tokens,)](logits, targets, losses, words, z, BLOCK=256)

    return z_loss


def with_factor(factor):
    return lambda logits, targets, z: gradient_and_loss(logits, targets, z, factor)


Z_LOSS = Exercise(
    id="z_loss",
    title="A loss that keeps its logits small",
    language="triton",
    cases=[
        loss_case(5, [2, 0], z=0.125),
        loss_case(257, [256, 3, 255], low=-120, high=-105, z=0.015625),
        loss_case(1100, [700, 1099], low=80, high=100, z=0.03125),
    ],
    any_size=lambda tokens, words: loss_case(words, (np.arange(tokens) - 1) % words, z=0.125),
    reference=with_factor(2),
    mistakes=[
        Mistake(
            "z_not_in_gradient",
            with_factor(0),
            "That is the gradient of plain cross-entropy. The new term depends on the logits too, "
            "through `lse`.",
        ),
        Mistake(
            "two_forgotten", with_factor(1), "The derivative of `lse**2` is `2 * lse`, not `lse`."
        ),
    ],
    rules=[rules.at_most("launches", 1, "Do both walks in one kernel.")],
    hints=[
        "The gradient of `lse` is the softmax. By the chain rule, what is that of `z * lse**2`?",
        "Load the target's logit first, then find `lse` and store the loss. The second walk stores "
        "`softmax * (1 + 2 * z * lse)`, less 1 where `col == target`.",
    ],
    solution=z_solution,
)


def shared_case(heads, tokens, dim=16):
    each = Input((heads, tokens, dim), "float16", low=-1, high=1)
    return Case(
        q=each,
        k=Input((tokens, dim), "float16", low=-1, high=1),
        lse=Input((heads, tokens), low=1, high=4),
        dout=each,
        dv=Output((tokens, dim), "float16"),
    )


def shared_gradient(q, k, lse, dout, seen=np.tril):
    weights = seen(np.exp2(q @ k.T * np.log2(np.e) / q.shape[2] ** 0.5 - lse[:, :, None]))
    return np.einsum("hqk,hqd->kd", weights, dout)


def shared_solution():
    """The program owns its rows of `dv` for all the heads, so the loop over the heads is inside the
    kernel, round the walk from the diagonal to the end. One sum in registers collects both.

    As in `key_kernel`, the tile is made transposed, with a row for each key. Queries past the last
    token have a `dout` of zeros, so they add nothing.
    """
    import triton
    import triton.language as tl

    @triton.jit
    def load_rows(matrix, rows, tokens, DIM: tl.constexpr):
        offsets = rows[:, None] * DIM + tl.arange(0, DIM)[None, :]
        return tl.load(matrix + offsets, rows[:, None] < tokens, other=0.0)

    @triton.jit
    def shared_dv_kernel(q, k, lse, dout, dv, heads, tokens, DIM: tl.constexpr, TILE: tl.constexpr):
        first, scale = tl.program_id(0) * TILE, 1.442695 * DIM**-0.5
        rows = first + tl.arange(0, TILE)
        keys, dvalues = load_rows(k, rows, tokens, DIM), tl.zeros((TILE, DIM), tl.float32)
        for head in range(heads):
            for start in range(first, tokens, TILE):
                cols, offset = start + tl.arange(0, TILE), head * tokens * DIM
                scores = tl.dot(keys, load_rows(q + offset, cols, tokens, DIM).T) * scale
                col_lse = tl.load(lse + head * tokens + cols, cols < tokens, other=0.0)
                weights = tl.where(rows[:, None] <= cols, tl.exp2(scores - col_lse), 0.0)
                douts = load_rows(dout + offset, cols, tokens, DIM)
                dvalues = tl.dot(weights.to(tl.float16), douts, dvalues)
        tl.store(dv + rows[:, None] * DIM + tl.arange(0, DIM), dvalues, rows[:, None] < tokens)

    def shared_dv(q, k, lse, dout, dv):
        heads, tokens, dim = q.shape
        grid = (triton.cdiv(tokens, 32),)
        shared_dv_kernel[grid](q, k, lse, dout, dv, heads, tokens, dim, TILE=32)

    return shared_dv


def triangle_of_loads(q):
    """Between the walk from the diagonal and the whole table, once those differ enough."""
    return 1.65 * q.size * -(-q.shape[1] // 32) if q.shape[1] > 160 else None


SHARED = Exercise(
    id="shared_value_gradient",
    title="The gradient of values that are shared",
    language="triton",
    cases=[shared_case(1, 3), shared_case(3, 5), shared_case(2, 33, 32), shared_case(2, 190)],
    fixed_sizes={
        "q.shape[1]": "The task says that a text has at most 2,048 tokens.",
        "q.shape[2]": "A head is one tile wide, as in the lesson.",
    },
    gpu_cases=[shared_case(2, 2048)],
    reference=lambda q, k, lse, dout: shared_gradient(q, k, lse, dout),
    tolerance=2e-3,  # the weights are rounded to float16 for the tensor cores
    mistakes=[
        Mistake(
            "one_head",
            lambda q, k, lse, dout: shared_gradient(q[:1], k, lse[:1], dout[:1]),
            "Only the first head's share is there. Every head used these values.",
        ),
        Mistake(
            "mask_transposed",
            lambda q, k, lse, dout: shared_gradient(q, k, lse, dout, np.triu),
            "Each key collects from the queries before it. It was seen by those from itself on.",
        ),
        Mistake(
            "no_mask",
            lambda q, k, lse, dout: shared_gradient(q, k, lse, dout, np.asarray),
            "Each key collects from every query. The earlier ones never saw it.",
        ),
    ],
    rules=[
        rules.at_most("launches", 1, "Loop over the heads in the kernel."),
        rules.at_most("global_atomics", 0, "Let one program own each row of `dv`, for all heads."),
        rules.at_most("global_stores", lambda dv: dv.size, "Keep the sum in registers."),
        rules.at_most("global_loads", triangle_of_loads, "Start each walk at your own first key."),
    ],
    hints=[
        "It is `key_kernel` without `dk`, and with a loop over the heads round its walk. Head "
        "`head` starts at `head * tokens * DIM` in `q` and `dout`, and at `head * tokens` in "
        "`lse`.",
        "With a row for each key, the weights are `tl.exp2(scores * scale - col_lse)`, where the "
        "scale is `1.442695 * DIM**-0.5`. They are 0 where the query comes before the key.",
        "Add `tl.dot(weights.to(tl.float16), douts)` to one `float32` tile, and store that after "
        "both loops.",
    ],
    solution=shared_solution,
)
