from answers import Right, Wrong

ANSWERS = [
    Wrong(
        "repair_loss_in_place",
        "padding kept",
        edit={"        tl.store(row + col, 0.0, col < words)\n": ""},
        mistake="unwritten",
        says="rows 1 and 3",
    ),
    Wrong(
        "repair_loss_in_place",
        "only a barrier",
        edit={
            "tl.store(losses + token, lse": "tl.debug_barrier(); tl.store(losses + token, lse",
            "tl.sum(tl.where(col == target, x, 0.0))": "tl.load(row + target)",
        },
        mistake="read_too_late",
        says="gradient",
    ),
    Right(
        "repair_loss_in_place",
        "loads the logit first",
        edit={
            "        x = tl.load(": "        mine = tl.load(row + target)\n        x = tl.load(",
            "tl.sum(tl.where(col == target, x, 0.0))": "mine",
        },
    ),
    Wrong(
        "z_loss",
        "plain gradient",
        edit={" * (1 + 2 * z * lse)": ""},
        mistake="z_not_in_gradient",
        says="plain cross-entropy",
    ),
    Wrong(
        "z_loss",
        "two forgotten",
        edit={"2 * z * lse": "z * lse"},
        mistake="two_forgotten",
        says="derivative",
    ),
    Wrong(
        "shared_value_gradient",
        "one head",
        edit={"range(heads)": "range(1)"},
        mistake="one_head",
        says="first head",
    ),
    Wrong(
        "shared_value_gradient",
        "mask transposed",
        edit={"rows[:, None] <= cols": "rows[:, None] >= cols"},
        mistake="mask_transposed",
        says="before it",
    ),
    Wrong(
        "shared_value_gradient",
        "whole table",
        edit={"range(first, tokens": "range(0, tokens"},
        mistake="too_many_global_loads",
        says="own first key",
    ),
]
