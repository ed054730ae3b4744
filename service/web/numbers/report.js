// A number task's report: its errors, and what each example was read as.

import { showExample } from "../examples/example.js";
import { h } from "../ui/dom.js";
import { facts, notice } from "../ui/marks.js";
import { counted, number, percent, prose } from "../ui/wording.js";
import { endsOf, rangeWords, roughly, withUnit } from "./values.js";

export function errors(task, report) {
  const { mean_error: mean, examples, notes, taught } = report;
  if (mean === null)
    return h(
      "section.card.stack.tight",
      h("h2", "Too little data to measure"),
      h("p.muted", "It takes three examples, of different values."),
    );
  const amount = (value) => roughly(task, value);
  return h(
    "section.card.stack",
    h(
      ".stack.tight",
      h("h2", "Mean error on pictures that it had not seen"),
      h("p.mean-error", amount(mean)),
      h(
        "p.muted",
        `That is ${number(100 * report.relative_error, 1)}% of the scale. Each of ${counted(examples, "example")} was read without itself and its group.`,
      ),
    ),
    facts([
      ["Worst error", amount(report.largest_error)],
      [
        "Tolerance",
        `About ${amount(report.tolerance)}, which held for ${percent(report.within_tolerance)} of them`,
      ],
      ["Taught", rangeWords(task, ...taught)],
    ]),
    notes.map((note) => notice("info", null, prose(note))),
  );
}

export function readAgainstTaught(task, { points, suspects }) {
  if (!points.length) return null;
  const [low, high] = endsOf(task);
  const place = (value) => Math.min(Math.max((value - low) / (high - low), 0), 1);
  const doubted = new Set(suspects.map(({ id }) => id));
  const dot = ({ id, value, predicted }) =>
    h(doubted.has(id) ? "i.doubted" : "i", {
      "--x": place(value),
      "--y": place(predicted),
      title: `Taught as ${value}, read as ${Number(predicted.toPrecision(5))}`,
      onclick: () => showExample(task, id),
    });
  const about =
    "Across is the value that was taught, and up what the other examples read. Good ones lie on the line.";
  return h(
    "section.card.stack.tight",
    h("h2", "What each example was read as"),
    h("p.small.muted", about),
    h(
      ".plot",
      h(".scatter", { role: "img", "aria-label": about }, points.map(dot)),
      h(".row.apart.small.muted", h("span", `${low}`), h("span", withUnit(task, high))),
    ),
  );
}
