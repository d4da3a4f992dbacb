from answers import Right, Wrong

SWIZZLE = "(chunk ^ (row / 2 % 4))"
WAIT = "__pipeline_wait_prior(1);"

ANSWERS = [
    Wrong(
        "wmma_relu",
        "plain product",
        edit={"fmaxf(totals.x[i], 0.0f)": "totals.x[i]"},
        mistake="no_relu",
        says="plain product",
    ),
    Wrong(
        "wmma_relu",
        "rows stored 16 apart",
        edit={"totals, cols, wmma": "totals, 16, wmma"},
        mistake="race",
        says="out[",
    ),
    Wrong(
        "swizzle_narrow_tile",
        "tells neighbouring rows apart",
        edit={SWIZZLE: "(chunk ^ (row % 4))"},
        mistake="too_many_shared_load_wavefronts",
        says="two apart",
    ),
    Wrong(
        "swizzle_narrow_tile",
        "two positions only",
        edit={SWIZZLE: "(chunk ^ (row / 2 % 2))"},
        mistake="too_many_shared_load_wavefronts",
        says="over budget",
    ),
    Wrong(
        "swizzle_narrow_tile",
        "ldmatrix only in its name",
        edit={
            "void flip(": "void ldmatrix_flip(",
            '"flip"': '"ldmatrix_flip"',
            "__syncwarp();": "for (int i = 0; i < 32; i++)"
            " out[i * rows + top + lane] = a[32 * (top + lane) + i]; return;",
        },
        mistake="missing_instruction",
        says="ldmatrix",
    ),
    Right("swizzle_narrow_tile", "a rotation", edit={SWIZZLE: "((chunk + row / 2) % 4)"}),
    Wrong(
        "repair_async_waits",
        "no empty groups",
        edit={"__pipeline_commit();": "if (step < steps) __pipeline_commit();"},
        mistake="unsynchronized",
        says="asynchronous copy",
    ),
    Wrong(
        "repair_async_waits",
        "barrier still before the wait",
        edit={"__syncthreads();": "", WAIT: "__syncthreads(); " + WAIT},
        mistake="race",
        says="ring[",
    ),
    Wrong(
        "repair_async_waits",
        "waits for everything",
        edit={WAIT: "__pipeline_wait_prior(0);"},
        mistake="no_overlap",
        says="in flight",
    ),
    Right(
        "repair_async_waits",
        "waits for everything on the last step only",
        edit={
            "__pipeline_commit();": "if (step < steps) __pipeline_commit();",
            WAIT: f"if (step + 1 < steps) {WAIT} else __pipeline_wait_prior(0);",
        },
    ),
]
