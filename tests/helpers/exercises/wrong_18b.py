from answers import Right, Wrong

QUANTIZE, INT4 = "quantize_rows", "int4_matvec"
ROUND = "tl.floor(values / scale + 0.5)"
LOW, HIGH = "(both & 15).to(tl.float32) - 8", "(both >> 4).to(tl.float32) - 8"

ANSWERS = [
    Wrong(
        QUANTIZE,
        "truncates",
        edit={ROUND: "(values / scale)"},
        mistake="truncated",
        says="towards zero",
    ),
    Wrong(
        QUANTIZE,
        "no floor",
        edit={"tl.floor": ""},
        mistake="half_then_truncated",
        says="only positive",
    ),
    Wrong(
        QUANTIZE,
        "signed maximum",
        edit={"tl.abs(values)": "values"},
        mistake="signed_maximum",
        says="largest positive",
    ),
    Right(QUANTIZE, "by the reciprocal", edit={"values / scale": "values * (1 / scale)"}),
    Wrong(
        INT4,
        "halves swapped",
        edit={"low, high =": "high, low ="},
        mistake="halves_swapped",
        says="swapped",
    ),
    Wrong(INT4, "offset kept", edit={" - 8": ""}, mistake="offset_kept", says="never taken off"),
    Wrong(
        INT4,
        "subtracts while unsigned",
        edit={LOW: "((both & 15) - 8).to(tl.float32)", HIGH: "((both >> 4) - 8).to(tl.float32)"},
        mistake="wrapped_round",
        says="wraps round",
    ),
    Wrong(
        INT4,
        "one scale",
        edit={"group * cols + col": "col"},
        mistake="first_scale",
        says="first group's scale",
    ),
]
