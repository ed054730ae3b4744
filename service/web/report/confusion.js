// Which labels are taken for which.

import { h } from "../ui/dom.js";
import { labelMark } from "../ui/marks.js";
import { number } from "../ui/wording.js";

// With more labels nobody can read a matrix, so its largest mistakes are listed.
const LARGEST_MATRIX = 16;
const MOST_LISTED = 20;

export function confusion(task, report) {
  const rows = Object.entries(report.confusion);
  if (!rows.length) return null;
  const labels = Object.keys(report.labels);
  const table = labels.length > LARGEST_MATRIX ? mistakes(task, rows) : matrix(task, rows, labels);
  return h(
    "section.card.stack",
    h("h2", "What is taken for what"),
    h(".scrolling", { tabindex: 0, role: "group", "aria-label": "Confusion matrix" }, table),
  );
}

function matrix(task, rows, labels) {
  const body = rows.map(([label, taken]) => {
    const total = Object.values(taken).reduce((sum, count) => sum + count);
    const cells = labels.map((other) =>
      h(
        !taken[other] ? "td.none" : other === label ? "td.right" : "td.wrong",
        { "--share": taken[other] / total },
        number(taken[other]),
      ),
    );
    return h("tr", h("th", { scope: "row" }, labelMark(task, label)), cells);
  });
  return h(
    "table.matrix",
    { "--columns": labels.length, "--letters": Math.max(...labels.map(({ length }) => length)) },
    h("caption.small.muted", "Each row is the label that you gave, and each column its answer."),
    h(
      "thead",
      h(
        "tr",
        h("td"),
        labels.map((label) => h("th", { scope: "col" }, h("bdi", label))),
      ),
    ),
    h("tbody", body),
  );
}

function mistakes(task, rows) {
  const wrong = rows.flatMap(([label, taken]) =>
    Object.entries(taken).map(([other, count]) => ({ label, other, count })),
  );
  const worst = wrong
    .filter(({ label, other, count }) => count && label !== other)
    .sort((a, b) => b.count - a.count);
  if (!worst.length) return h("p.muted", "No label was taken for another.");
  const row = ({ label, other, count }) =>
    h(
      "tr",
      h("td", labelMark(task, label)),
      h("td", labelMark(task, other)),
      h("td", number(count)),
    );
  return h(
    "table.mistakes",
    h(
      "thead",
      h(
        "tr",
        ["Label", "Taken for", "Times"].map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h("tbody", worst.slice(0, MOST_LISTED).map(row)),
  );
}
