from answers import Right, Wrong

ANSWERS = [
    Wrong(
        "csr_diagonal",
        "place for column",
        edit={"columns[at] == row": "at == row"},
        mistake="place_for_column",
        says="columns[at]",
    ),
    Wrong(
        "csr_diagonal",
        "stores only a find",
        edit={"found = values[at]": "out[row] = values[at]", "        out[row] = found\n": ""},
        mistake="unwritten",
        says="never",
    ),
    Right(
        "csr_diagonal",
        "stops at the find",
        edit={"found = values[at]": "found = values[at]\n                break"},
    ),
    Wrong(
        "csr_transposed",
        "plain addition",
        edit={"cuda.atomic.add(y, columns[at], ": "y[columns[at]] += ("},
        mistake="race",
        says="atomic",
    ),
    Wrong(
        "csr_transposed",
        "a row for each result",
        edit={"row < x.size": "row < y.size"},
        mistake="out_of_bounds",
        says="offsets",
    ),
    Wrong(
        "search_from_unseen",
        "all look",
        edit={"levels[vertex] == UNSEEN": "True"},
        mistake="seen_again",
        says="unseen",
    ),
    Wrong(
        "search_from_unseen",
        "flags not cleared",
        edit={"        found[vertex] = 0\n": ""},
        mistake="unwritten",
        says="found",
    ),
    Right("search_from_unseen", "no early stop", edit={"\n                    break": ""}),
]
