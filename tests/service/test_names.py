"""Names, labels, ids and regions as people really type them."""

import pytest

from service import names
from service.errors import RefusedError


@pytest.mark.parametrize(
    ("given", "label"),
    [
        (" open\r\n", "open"),
        ("\ufeffopen", "open"),
        ("half\u00a0open\u3000", "half open"),
        ("geo\u0308ffnet", "geöffnet"),
        ("None", "None"),
        ("a/b + #1", "a/b + #1"),
        ("👩\u200d🔧", "👩\u200d🔧"),
        ("❤\ufe0f", "❤\ufe0f"),
        ("می\u200cشود", "می\u200cشود"),
        # Invisible marks, which come along when text is copied from a page or a chat.
        ("\u200eopen\u200b", "open"),
        ("\u202aopen\u202c", "open"),
        ("ge\u00adschlossen", "geschlossen"),
        ("e\u0301" * 64, "é" * 64),
    ],
)
def test_a_label_has_one_spelling(given, label):
    assert names.checked_label(given) == label
    assert names.checked_label(label) == label


@pytest.mark.parametrize(
    "given",
    [
        None,
        " ",
        "\u200d",
        "\u200d \u200d",
        "x" * 65,
        "a\nb",
        "a\0",
        "\x1b[2J",
        "\udcf6",
        " Unknown",
    ],
    ids=ascii,
)
def test_what_cannot_be_a_label(given):
    with pytest.raises(RefusedError) as caught:
        names.checked_label(given)
    assert caught.value.code == "bad_label"
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    "given", ["0.25,0,1,0.5", " [0.25, -0.0, 1.0, .5]\n", "(0.25, 0, 1, 5e-1)", [0.25, 0, "1", 0.5]]
)
def test_a_region_has_one_spelling(given):
    assert str(names.checked_region(given)) == "(0.25, 0.0, 1.0, 0.5)"


@pytest.mark.parametrize("given", [None, "", "0,0,1,1", [0, 0, 1.0, 1]])
def test_the_whole_frame_is_no_region(given):
    assert names.checked_region(given) is None


@pytest.mark.parametrize(
    "given",
    [
        *("0,25,0,1,0,5", "10,10,200,200", "0.5,0,0.5,1", "0,0,nan,1", "25%,0,50%,1", 4),
        *([0, 0, 1], [0, 0, 1, 10**400], [False, False, True, 0.5]),
        {"0": 1, "0.1": 1, "0.5": 1, "1": 1},
    ],
    ids=lambda given: str(given)[:20],
)
def test_what_cannot_be_a_region(given):
    with pytest.raises(RefusedError, match="fractions"):
        names.checked_region(given)


def test_ids_and_names_are_safe_in_a_path_or_topic():
    for given in "1718000000.123456-abc123", "2026-01-02T03:04:05", "-", "IMG_1.JPG":
        assert names.checked_id(given) == given
    for given in "", "..", "a/b", "a\n", "a b", "#", "+", "\u0661", "x" * 129:
        for check in names.checked_id, names.checked_name:
            with pytest.raises(RefusedError):
                check(given)
