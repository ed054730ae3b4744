"""Good input with a few things wrong, which gets further into a reader than noise does."""

import copy
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# FUZZ=50 runs fifty times as many cases.
EFFORT = int(os.environ.get("FUZZ", "1"))

TEXT = st.text(st.characters(exclude_categories=()), max_size=12) | st.sampled_from(
    [
        "",
        ".",
        "../x",
        "\ud800",
        "a\0",
        "unknown",
        "x" * 300,
        "0,0,1,1",
        "NaN",
        "\u0301",
        "e\u200b\u0301",
    ]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.integers()
    | st.floats()
    | TEXT
    | st.just(10**400),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
_SPLICES = st.binary(max_size=4) | st.sampled_from([b"\0" * 4, b"\xff" * 4, b"\x7f\xff", b"\x80"])


def rounds(count):
    return settings(max_examples=count * EFFORT, suppress_health_check=list(HealthCheck))


@st.composite
def damaged(draw, data):
    """Bytes overwritten, put in or cut off, most often near the ends, where headers are."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(-200, 200) | st.integers(0, len(data))) % (len(data) or 1)
        splice = draw(_SPLICES)
        replaced = draw(st.sampled_from([len(splice)] * 6 + [0, len(data)]))
        data[place : place + replaced] = splice
    return bytes(data)


@st.composite
def altered(draw, document):
    """JSON with one value, at any depth, replaced or removed, or with a key added."""
    document = copy.deepcopy(document)
    holder, key = draw(st.sampled_from(list(_places(document))))
    change = draw(st.sampled_from(["replace"] * 4 + ["remove", "add"]))
    if change == "remove":
        del holder[key]
    else:
        holder[draw(TEXT) if change == "add" and isinstance(holder, dict) else key] = draw(VALUES)
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
