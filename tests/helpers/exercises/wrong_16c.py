from answers import Right, Wrong

ANSWERS = [
    Wrong(
        "tunnel_curl", "sign", edit={"along - up": "up - along"}, mistake="sign", says="opposite"
    ),
    Wrong(
        "tunnel_curl", "not halved", edit={" / float32(2)": ""}, mistake="not_halved", says="halve"
    ),
    Right(
        "tunnel_curl",
        "by remainders",
        edit={"i + size if i < 0 else i - size if i >= size else i": "i % size"},
    ),
    Wrong(
        "tunnel_walls",
        "passes through",
        edit={"here[OPPOSITE[i]]": "here[i]"},
        mistake="passes_through",
        says="passes through",
    ),
    Wrong(
        "tunnel_walls",
        "own parcels",
        edit={"here[OPPOSITE[i]]": "f[OPPOSITE[i], y, x]"},
        mistake="own_parcels_turned",
        says="just arrived",
    ),
    Wrong(
        "tunnel_walls", "no fan", edit={"mine == FAN": "mine == 3"}, mistake="no_fan", says="fan"
    ),
    Wrong(
        "tunnel_walls",
        "wide wind",
        edit={"float32(wind)": "wind"},
        mistake="float64",
        says="float64",
    ),
    Wrong(
        "tunnel_drag", "sign", edit={"float32(-2)": "float32(2)"}, mistake="sign", says="on the air"
    ),
    Wrong(
        "tunnel_drag", "the fan too", edit={"== SOLID": "!= 0"}, mistake="fan_counted", says="fan"
    ),
    Wrong(
        "tunnel_drag",
        "plain addition",
        edit={"cuda.atomic.add(drag, 0, float32(-2) * east)": "drag[0] -= float32(2) * east"},
        mistake="race",
        says="atomic",
    ),
]
