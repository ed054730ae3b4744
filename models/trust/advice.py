"""What to collect next, in plain words."""

from collections.abc import Mapping

from models.trust.verdict import FEWEST_OF_ONE_LABEL

_ENOUGH = 10
_ENOUGH_GROUPS = 5
_GOOD_RECALL = 0.9


def advise(
    counts: Mapping[str, int],
    groups: Mapping[str, int],
    recall: Mapping[str, float | None],
    confusion: Mapping[str, Mapping[str, int]],
    suspects: int,
) -> list[str]:
    """The most useful step first."""
    if not counts:
        return ["There is too little data to measure anything. Teach a few pictures of each label."]
    if len(counts) == 1:
        return [_for_one_label(*next(iter(counts.items())))]
    advice = []
    if not confusion:
        advice.append("There is too little data to measure accuracy: it takes 3 examples a label.")
    for label in sorted(counts, key=lambda label: (recall[label] or 0, counts[label])):
        share = recall[label]
        if counts[label] < _ENOUGH:
            advice.append(f"Teach {_ENOUGH - counts[label]} more of “{label}”.")
        elif groups[label] < _ENOUGH_GROUPS:
            advice.append(
                f"The examples of “{label}” come from few occasions. "
                "Add some from other days and in other light."
            )
        elif share is not None and share < _GOOD_RECALL:
            rival = max((k for k in counts if k != label), key=confusion[label].__getitem__)
            advice.append(
                f"“{label}” is recognised {share:.0%} of the time, and is mostly taken for "
                f"“{rival}”. Teach more of both, or draw a region around where they differ."
            )
        elif counts[label] * 10 < max(counts.values()):
            advice.append(f"“{label}” is much rarer than the others. More of it would help most.")
    if suspects:
        advice.append(f"Look at the suspect labels ({suspects}), from the top, and fix any slips.")
    return advice or ["This is enough for the conditions seen so far. Teach more when they change."]


def _for_one_label(label: str, count: int) -> str:
    if count < FEWEST_OF_ONE_LABEL:
        return (
            f"There is too little data. Teach a second label, or {FEWEST_OF_ONE_LABEL - count} "
            f"more of “{label}” to have anything unlike it judged unknown."
        )
    return (
        f"With one label there is no accuracy to measure: anything unlike “{label}” is judged "
        "unknown. Teach it in every normal light and position."
    )
