"""What a change did, in words."""

from collections.abc import Iterator, Sequence

from service.store.change_rows import Tally


def summary(tallies: Sequence[Tally]) -> str:
    renames = [f"Renamed “{t.key}” to “{t.now}”." for t in tallies if t.subject == "label"]
    # The rest follows from a rename.
    return " ".join(renames or _sentences(tallies))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _sentences(tallies: Sequence[Tally]) -> Iterator[str]:
    def of(subject: str, effect: str) -> list[Tally]:
        return [t for t in tallies if (t.subject, t.effect) == (subject, effect)]

    def many(found: list[Tally], noun: str) -> str:
        return counted(sum(tally.count for tally in found), noun)

    def labelled(found: list[Tally]) -> str:
        return f"as “{found[0].now['label']}”" if len(found) == 1 else f"under {len(found)} labels"

    if found := of("example", "added"):
        yield f"Taught {many(found, 'picture')} {labelled(found)}."
    if found := of("example", "changed"):
        yield f"Relabelled {many(found, 'example')} {labelled(found)}."
    if found := of("example", "confirmed"):
        mark = "right" if found[0].now["confirmed"] else "not checked"
        yield f"Marked {many(found, 'example')} as {mark}."
    if found := of("example", "removed"):
        yield f"Forgot {many(found, 'example')}."
    if (found := of("frame", "removed")) and len(found) == len(tallies):
        yield f"Dismissed {many(found, 'frame')}."
    for tally in tallies:
        if tally.subject == "watch":
            verb = {"added": "Added", "removed": "Deleted"}.get(tally.effect, "Saved")
            yield f"{verb} the watch {tally.key}."
        elif tally.subject == "added label":
            yield f"{tally.effect.capitalize()} the label “{tally.key}”."
        elif (tally.subject, tally.key) == ("setting", "pool"):
            yield f"Joined the pool {tally.now}." if tally.now else "Left the pool."
        elif (tally.subject, tally.key) == ("setting", "shut_out"):
            yield f"Shut out {', '.join(tally.now)}." if tally.now else "Let every device in."
        elif tally.subject == "setting":
            verb = {"added": "Set", "removed": "Cleared"}.get(tally.effect, "Changed")
            value = f" to {tally.now:g}" if isinstance(tally.now, float) else ""
            yield f"{verb} the {tally.key}{value}."
