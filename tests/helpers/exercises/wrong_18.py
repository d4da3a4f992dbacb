from answers import Right, Wrong

SLICES = "repair_split_k"
SHARE = "tl.cdiv(depth, tl.num_programs(1))"
IN_TURN = {
    "range(first, end, 32)": "range(tl.program_id(1) * 32, depth, tl.num_programs(1) * 32)",
    "k < end": "k < depth",
}

ANSWERS = [
    Wrong(
        SLICES,
        "rounds down",
        edit={SHARE: "depth // tl.num_programs(1)"},
        mistake="remainder_lost",
        says="no slice",
    ),
    Wrong(
        SLICES,
        "masks at the depth",
        edit={"k < end": "k < depth"},
        mistake="overlapping",
        says="counted twice",
    ),
    Wrong(
        SLICES,
        "last slice overhangs",
        edit={"tl.minimum(first + share, depth)": "first + share"},
        mistake="out_of_bounds",
        says="out of bounds",
    ),
    Wrong(
        SLICES,
        "both faults",
        edit={SHARE: "depth // tl.num_programs(1)", "k < end": "k < depth"},
        mistake="both_faults",
        says="exactly once",
    ),
    Right(SLICES, "steps dealt in turn", edit=IN_TURN),
]
