// A flaw task's figures: the false alarms to expect, now and at other sensitivities.

import { h } from "../ui/dom.js";
import { notice } from "../ui/marks.js";
import { counted, number, percent, prose } from "../ui/wording.js";

export function falseAlarms({ false_alarms: share, caught, parts, notes }) {
  const known = share !== null;
  const bad = caught === null ? "" : ` It catches ${percent(caught)} of the known bad parts.`;
  return h(
    "section.card.stack",
    h(
      ".headline",
      h(".ring.alarms", { "--share": share ?? 0 }, h("strong", known ? percent(share) : "?")),
      h(
        ".stack.tight",
        h("h2", known ? "False alarms to expect" : "Too little data to measure"),
        h(
          "p.muted",
          known
            ? `Each of ${counted(parts, "good part")} was judged by the others.${bad}`
            : "It takes three different good parts.",
        ),
      ),
    ),
    notes.map((note) => notice("info", null, prose(note))),
  );
}

export function bySensitivity(task, { sensitivities, caught }) {
  const columns = [
    ["Sensitivity", (row) => number(row.sensitivity, 1)],
    ["False alarms", (row) => percent(row.false_alarms)],
    ...(caught === null ? [] : [["Bad parts caught", (row) => percent(row.caught)]]),
  ];
  const cells = (row) => columns.map(([, of]) => h("td.figure", of(row)));
  return (
    sensitivities.length > 0 &&
    h(
      "section.card.stack.tight",
      h(
        ".row.apart",
        h("h2", "At each sensitivity"),
        h("a", { href: `#/tasks/${task}/settings` }, "Change it"),
      ),
      h(
        "table.shares",
        h(
          "tr",
          columns.map(([name]) => h("th", name)),
        ),
        sensitivities.map((row) => h("tr", cells(row))),
      ),
    )
  );
}
