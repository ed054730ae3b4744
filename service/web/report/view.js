// How good the task is on examples that were held out, and what to do about it.

import { get, taskPath } from "../app/api.js";
import { undos } from "../app/changes.js";
import { colourOf } from "../app/labels.js";
import { poll } from "../app/poll.js";
import { follow, state } from "../app/state.js";
import { bySensitivity, falseAlarms } from "../flaws/report.js";
import { errors, readAgainstTaught } from "../numbers/report.js";
import { button } from "../ui/controls.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { bar, labelMark, notice, waiting } from "../ui/marks.js";
import { counted, percent, prose } from "../ui/wording.js";
import { confusion } from "./confusion.js";
import { suspectList } from "./suspects.js";

const CHECK_SECONDS = 3;
const FIRST_ADVICE = 2;
// A report that takes longer is made again only when it is asked for.
const QUICK_MS = 2000;

export function reportView(task, signal) {
  const [status, figures] = [h(".notices"), h(".report")];
  const suspects = suspectList(task);
  let report = null;
  let problem = null;
  let wanted = true;
  let quick = false;
  const isStale = () => Boolean(report) && report.revision < state.tasks.get(task)?.revision;

  async function load() {
    if (!wanted && !(quick && isStale())) return;
    const began = performance.now();
    try {
      [report, problem] = [await get(`${taskPath(task)}/report`), null];
      suspects.show(report.suspects);
    } catch (error) {
      problem = error;
    }
    wanted = Boolean(problem?.passing);
    quick = !problem && performance.now() - began < QUICK_MS;
    draw();
  }
  const reload = poll(load, CHECK_SECONDS, signal);

  // A mark that is taken back brings its suspect back, and no new revision.
  undos.addEventListener(task, askAgain, { signal });

  function askAgain() {
    [wanted, problem] = [true, null];
    draw();
    reload();
  }

  function draw() {
    redraw(status, [wanted, problem?.message, isStale() && !quick], ([, message, stale]) => {
      if (message)
        return notice("bad", "No report.", prose(message), button("Try again", askAgain));
      if (wanted) return waiting("Testing each example against the others…");
      return (
        stale &&
        notice(
          "info",
          null,
          "The task has changed since this report.",
          button("Measure again", askAgain),
        )
      );
    });
    redraw(figures, report, () => {
      if (!report) return null;
      const [headline, table] = {
        label: () => [accuracy(task, report), confusion(task, report)],
        number: () => [errors(task, report), readAgainstTaught(task, report)],
        flaw: () => [falseAlarms(report), bySensitivity(task, report)],
      }[report.kind]();
      return [headline, h(".stack", advice(report.advice), table)];
    });
  }

  follow(draw, signal);
  return h(".stack", status, figures, suspects.element);
}

function accuracy(task, report) {
  const { accuracy, balanced_accuracy: balanced, examples, notes } = report;
  const known = accuracy !== null;
  const ring = h(
    ".ring",
    { "--share": accuracy ?? 0 },
    h("strong", known ? percent(accuracy) : "?"),
  );
  const text = known
    ? `Each of ${counted(examples, "example")} was judged without itself and its group. With every label counted alike, it is ${percent(balanced)}.`
    : "It takes two labels, with three examples each.";
  return h(
    "section.card.stack",
    h(
      ".headline",
      ring,
      h(
        ".stack.tight",
        h("h2", known ? "Accuracy on pictures that it had not seen" : "Too little data to measure"),
        h("p.muted", text),
      ),
    ),
    notes.map((note) => notice("info", null, prose(note))),
    examples > 0 && byLabel(task, report),
  );
}

function advice(lines) {
  const list = (some) =>
    h(
      "ul.advice",
      some.map((line) => h("li", icon("forward"), h("span", line))),
    );
  const rest = lines.slice(FIRST_ADVICE);
  return h(
    "section.card.stack.tight",
    h("h2", "What to do next"),
    list(lines.slice(0, FIRST_ADVICE)),
    rest.length > 0 && h("details", h("summary", `${rest.length} more`), list(rest)),
  );
}

function byLabel(task, { labels, groups, recall }) {
  const rows = Object.entries(labels).map(([label, count]) =>
    h(
      "li.stack.tight",
      h(
        "p.row.joined.measure",
        h(
          "span",
          labelMark(task, label),
          h(
            "span.small.muted",
            `${counted(count, "example")} in ${counted(groups[label] ?? 0, "group")}`,
          ),
        ),
        recall[label] === null
          ? h("span.small.muted.figure", "too few")
          : h("strong.figure", percent(recall[label])),
      ),
      bar(recall[label] ?? 0, colourOf(task, label)),
    ),
  );
  return h(".stack.foot", h("h3", "How often each label is recognised"), h("ul.stack", rows));
}
