from answers import Right, Wrong

POSITIONS, PAGES = "packed_positions", "fill_pages"
SEARCH, COMBINE = "repair_band_search", "combine_experts"
PAGE = "tl.load(table + text * width + entry)"
OWN_BANDS = "tl.cumsum(tl.cdiv(ends - firsts, height), 0)"

ANSWERS = [
    Wrong(
        POSITIONS,
        "stores the row",
        edit={"token - first,": "token,"},
        mistake="row_for_position",
        says="starts again at 0",
    ),
    Wrong(
        POSITIONS,
        "counts from the step",
        edit={"token - first,": "token - start,"},
        mistake="restarts_each_step",
        says="every step",
    ),
    Wrong(
        POSITIONS,
        "masks at the end of the tensor",
        edit={"token < end": "token < tl.load(offsets + tl.num_programs(0))"},
        mistake="race",
        says="positions[3]",
    ),
    Right(POSITIONS, "smaller steps", edit={"BLOCK=128": "BLOCK=64"}),
    Wrong(
        PAGES,
        "one row of the table",
        edit={"text * width + entry": "entry"},
        mistake="race",
        says="pool",
    ),
    Wrong(
        PAGES,
        "table not read",
        edit={PAGE: "text * width + entry"},
        mistake="table_ignored",
        says="load the page's number",
    ),
    Wrong(
        PAGES,
        "store not masked",
        edit={"along, row < end)": "along, row < end, other=0.0)", "tile, row < end)": "tile)"},
        mistake="spare_slots_cleared",
        says="spare slots",
    ),
    Wrong(
        PAGES,
        "slot before head",
        edit={"(page * heads + head) * PAGE + slot": "(page * PAGE + slot) * heads + head"},
        mistake="heads_inside_slots",
        says="head comes before",
    ),
    Right(
        PAGES,
        "an entry for each token",
        edit={PAGE: "tl.load(table + text * width + (row - first) // PAGE, row < end, other=0)"},
    ),
    Wrong(
        SEARCH,
        "rounds the total",
        edit={OWN_BANDS: "tl.cdiv(ends, height)"},
        mistake="shared_bands",
        says="share one",
    ),
    Wrong(
        SEARCH,
        "strictly less",
        edit={"<= band": "< band"},
        mistake="band_too_late",
        says="earlier expert",
    ),
    Wrong(
        SEARCH,
        "both faults",
        edit={OWN_BANDS: "tl.cdiv(ends, height)", "<= band": "< band"},
        mistake="both_faults",
        says="by hand",
    ),
    Wrong(
        COMBINE,
        "rows in order",
        edit={"tl.load(places + token * chosen + choice)": "token * chosen + choice"},
        mistake="places_ignored",
        says="sorted by expert",
    ),
    Wrong(
        COMBINE,
        "no shares",
        edit={"share * tl.load": "tl.load"},
        mistake="shares_ignored",
        says="its share",
    ),
    Wrong(
        COMBINE,
        "overwrites",
        edit={"total += share": "total = share"},
        mistake="last_choice_only",
        says="last choice",
    ),
]
