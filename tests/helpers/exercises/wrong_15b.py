from answers import Right, Wrong

ANSWERS = [
    Wrong(
        "sort_short_rows",
        "zeros",
        edit={"float32(math.inf)": "float32(0)"},
        mistake="padded_with_zeros",
        says="zeros",
    ),
    Wrong(
        "sort_short_rows",
        "minus infinity",
        edit={"(math.inf)": "(-math.inf)"},
        mistake="padded_low",
        says="come first",
    ),
    Wrong(
        "sort_short_rows",
        "guard round the sort",
        edit={
            "    bitonic_sort(held, 128)": "    if cuda.threadIdx.x < x.shape[1]:\n"
            "        bitonic_sort(held, 128)"
        },
        mistake="barrier_divergence",
        says="barrier",
    ),
    Wrong(
        "repair_stable_split",
        "from the end",
        edit={"evens + t - before": "x.shape[1] - 1 - t + before"},
        mistake="odds_reversed",
        says="reverses",
    ),
    Wrong(
        "repair_stable_split",
        "no offset",
        edit={"evens + t - before": "t - before"},
        mistake="race",
        says="writes",
    ),
    Wrong(
        "top_k_rows",
        "smallest first",
        edit={"held[63 - t]": "held[64 - out.shape[1] + t]"},
        mistake="smallest_first",
        says="smallest first",
    ),
    Wrong(
        "top_k_rows", "zeros", edit={"-math.inf": "0"}, mistake="padded_with_zeros", says="zeros"
    ),
    Right(
        "top_k_rows",
        "one more round",
        edit={"range(0, x.shape[1], 32)": "range(0, x.shape[1] + 1, 32)"},
    ),
]
