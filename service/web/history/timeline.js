// A strip that shows which state a watch was in, and for how long.

import { colourOf } from "../app/labels.js";
import { h } from "../ui/dom.js";
import { duration, moment } from "../ui/wording.js";
import { stateMark } from "./event.js";

const GAPS = { outage: "var(--bad)", pause: "var(--line)" };

const colourFor = ({ task, cause, state }) =>
  GAPS[cause] ?? (state === "unknown" ? "var(--odd)" : colourOf(task, state));

/** `events` are those that set the state, newest first. Each lasts until the next. */
export function timeline(events, now) {
  const spans = events.map((event, place) => ({
    event,
    seconds: Math.max((events[place - 1]?.time ?? now) - event.time, 0.001),
  }));
  const [whole, totals] = [spans.reduce((sum, { seconds }) => sum + seconds, 0), new Map()];
  for (const { event, seconds } of spans) {
    const key = JSON.stringify([event.state, event.cause in GAPS && event.cause]);
    totals.set(key, { event, seconds: seconds + (totals.get(key)?.seconds ?? 0) });
  }
  const piece = ({ event, seconds }) =>
    h(`span${event.cause in GAPS ? ".gap" : ""}`, {
      "--colour": colourFor(event),
      "--share": (1000 * seconds) / whole,
      title: `${event.state}: ${duration(seconds)} from ${moment(event.time)}`,
    });
  return [
    h(".strip", { "aria-hidden": "true" }, spans.reverse().map(piece)),
    h(".row.apart.small.muted", h("span", moment(events.at(-1).time)), h("span", "Now")),
    h(
      "ul.row.totals",
      [...totals.values()]
        .sort((one, other) => other.seconds - one.seconds)
        .map(({ event, seconds }) =>
          h("li.row.joined", stateMark(event), h("span.muted.figure", duration(seconds))),
        ),
    ),
  ];
}
