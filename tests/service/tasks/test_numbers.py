"""Tasks that answer with a number, through the service."""

import io

import pytest
from PIL import Image

from tests.support.instruments import (
    GAUGE,
    QUICK,
    TANK,
    WHEEL,
    dial,
    meter,
    number_task,
    raised_pointer,
    tank,
)

LEVELS = range(0, 101, 10)
TASK = "/v1/tasks/tank"


def black():
    file = io.BytesIO()
    Image.new("RGB", (40, 80)).save(file, "PNG")
    return file.getvalue()


def test_a_level_between_the_examples_is_read_and_explained_also_after_a_restart(service):
    number_task(service, "tank", TANK, tank, LEVELS)
    answer = service.predict("tank", tank(36), explain=True)
    assert abs(answer["value"] - 36) <= answer["tolerance"] < 5
    assert float(answer["label"]) == pytest.approx(answer["value"], abs=0.5)
    assert answer["verdict"] == "sure"
    assert {reason["label"] for reason in answer["explanation"][:2]} == {"30", "40"}
    for foreign in black(), dial(3):
        assert service.predict("tank", foreign)["verdict"] == "unknown"
    assert service.restart().predict("tank", tank(36))["value"] == pytest.approx(answer["value"])


def test_each_of_the_first_examples_is_learned_at_once(service):
    number_task(service, "tank", None)
    for level in 10, 12, 90:
        assert service.teach("tank", tank(level), str(level))["status"] == "learned"
        answer = service.predict("tank", tank(level))
        assert answer["value"] == pytest.approx(level, abs=2)


def test_a_value_outside_what_was_taught_is_not_sure(service):
    number_task(service, "tank", TANK, tank, range(20, 61, 5))
    verdicts = {level: service.predict("tank", tank(level))["verdict"] for level in range(2, 99, 5)}
    assert verdicts[42] == "sure"
    assert [at for at, verdict in verdicts.items() if verdict == "sure" and not 20 < at < 60] == []
    wanted = service.call("GET", f"{TASK}/report")["teach_next"]
    assert wanted[0] == 100
    assert 0 in wanted


def test_three_pictures_teach_a_whole_dial_and_a_wrong_direction_is_named(service):
    number_task(service, "gauge", GAUGE, dial, [0.5, 2.9, 5.2])
    for bar in 0, 1.7, 4.1, 6:
        assert service.predict("gauge", dial(bar))["value"] == pytest.approx(bar, abs=0.15)

    service.call("PUT", "/v1/tasks/gauge", json={"scale": GAUGE | {"degrees": -270}})
    assert service.predict("gauge", dial(1.7))["verdict"] != "sure"


def test_a_raised_pointer_is_read_all_round_from_a_part_of_its_turn(service):
    number_task(service, "litres", WHEEL | {"degrees": 360}, raised_pointer, [6.2, 7, 7.6])
    for value in 0.6, 1.5, 2.3, 3.4, 4.8, 9:
        answer = service.predict("litres", raised_pointer(value))
        assert answer["value"] == pytest.approx(value, abs=0.2)


@pytest.mark.parametrize("upwards", [1, -1])
def test_a_wheel_learns_which_way_it_rolls(service, upwards):
    def wheel(value):
        return meter(upwards * value % 10, wheels=1)

    task = number_task(service, "wheel", WHEEL, wheel, [n * 10 / 32 for n in range(32)])
    assert upwards * task["model"]["settings"]["number"]["roll"] > 0
    for value in 0.15, 2.65, 5.15, 7.65:
        assert service.predict("wheel", wheel(value))["value"] == pytest.approx(value, abs=0.1)


def test_a_dial_that_has_hardly_moved_is_read_further_on_but_not_surely(service):
    # The needle shakes by more than it has moved.
    shown = {2: 2.06, 2.005: 2, 2.01: 1.94}
    number_task(service, "gauge", GAUGE, lambda bar: dial(shown[bar]), shown)
    answer = service.predict("gauge", dial(4))
    assert answer["value"] == pytest.approx(4, abs=0.3)
    assert answer["verdict"] != "sure"


def test_a_level_in_a_wide_gap_is_not_surely_the_gaps_edge(service):
    number_task(service, "tank", TANK, tank, [5, 6, 9, 77, 78, 80, 81, 82, 95, 97])
    answers = {level: service.predict("tank", tank(level)) for level in range(15, 73, 3)}
    assert [level for level, answer in answers.items() if answer["verdict"] == "sure"] == []


def test_the_report_finds_a_mistyped_value(service):
    number_task(service, "tank", TANK, tank, range(0, 101, 5))
    service.teach("tank", tank(72), "27", id="slip")
    service.settled("tank")
    report = service.call("GET", f"{TASK}/report")
    assert report["suspects"][0]["id"] == "slip"
    assert float(report["suspects"][0]["predicted"]) == pytest.approx(72, abs=3)
    assert (report["kind"], report["taught"], len(report["points"])) == ("number", [0, 100], 22)

    service.call("DELETE", f"{TASK}/examples/slip")
    service.settled("tank")
    report = service.call("GET", f"{TASK}/report")
    assert report["mean_error"] < 1.5
    assert report["teach_next"] == []


def test_a_number_has_one_spelling_and_other_text_is_refused(service):
    number_task(service, "tank", TANK)
    receipts = [service.teach("tank", tank(50), text) for text in ("50,0", "50.0", " 50 %", "5e1")]
    assert [each["status"] for each in receipts] == ["learned", *["duplicate"] * 3]
    assert len(service.examples("tank", label="50.00")) == 1
    for text, why in {"1,000": "ambiguous", "full": "no number", "nan": "no", "101": "100"}.items():
        sent = service.request("POST", f"{TASK}/examples", data=tank(1), params={"label": text})
        assert sent.json()["error"]["code"] == "bad_label"
        assert why in sent.json()["error"]["message"]
    assert service.task("tank")["labels"] == {"50": 1}


def test_a_kind_or_scale_changes_only_if_all_labels_and_the_recipe_suit(service):
    lessons = [(f"at{level}", f"{level},0", tank(level)) for level in LEVELS]
    service.create("tank", QUICK, [*lessons, ("odd", "half", tank(51))])
    assert "value" not in service.predict("tank", tank(36))
    assert service.refusal("PUT", TASK, json={"kind": "number"}) == (400, "bad_label")
    service.call("DELETE", f"{TASK}/examples/odd")
    for fields, code in [
        ({"scale": {"max": 50}}, "bad_label"),
        ({"recipe": {"learner": "telm"}}, "bad_recipe"),
        ({"scale": {"min": 5, "max": 5}}, "bad_request"),
        ({"scale": {"wraps": True}}, "bad_request"),
    ]:
        assert service.refusal("PUT", TASK, json={"kind": "number"} | fields)[1] == code
    assert (service.task("tank")["kind"], service.task("tank")["recipe"]["hidden"]) == (
        "label",
        512,
    )

    status = service.call("PUT", TASK, json={"kind": "number"})
    assert set(status["labels"]) == set(map(str, LEVELS))
    assert service.predict("tank", tank(36))["value"] == pytest.approx(36, abs=2)
    renamed = service.call("PUT", TASK, json={"scale": {"unit": "cm"}})
    assert renamed["revision"] == status["revision"]
    service.call(
        "PUT", TASK, json={"kind": "label", "recipe": {"features": "pixels", "hidden": 64}}
    )
    assert service.predict("tank", tank(40))["label"] == "40"
