from answers import Right, Wrong

ANSWERS = [
    Wrong(
        "llama_norm",
        "mean over the block",
        edit={"/ width + eps": "/ BLOCK + eps"},
        mistake="mean_over_block",
        says="BLOCK",
    ),
    Wrong("llama_norm", "no epsilon", edit={" + eps)": ")"}, mistake="no_epsilon", says="eps"),
    Right("llama_norm", "divides", edit={"values *= tl.rsqrt": "values /= tl.sqrt"}),
    Wrong(
        "llama_rotate",
        "backwards",
        edit={"a * c - b * s": "a * c + b * s", "a * s + b * c": "b * c - a * s"},
        mistake="turned_backwards",
        says="wrong way",
    ),
    Wrong(
        "llama_rotate",
        "neighbours",
        edit={"HALF + pair, head": "HALF + 2 * pair, head", "at + HALF": "at + 1"},
        mistake="neighbours_paired",
        says="neighbours",
    ),
    Wrong(
        "llama_rotate",
        "one row of angles",
        edit={"token * HALF + pair": "pair"},
        mistake="first_tokens_angles",
        says="first",
    ),
    Wrong(
        "llama_matvec",
        "transposed",
        edit={"col[:, None] * depth + k": "col[:, None] + k * cols"},
        mistake="transposed",
        says="row for each result",
    ),
    Wrong(
        "llama_matvec",
        "last step",
        edit={"totals +=": "totals ="},
        mistake="last_step_only",
        says="last step",
    ),
]
