// A task's page: its tabs, and whatever is wrong with its model or its watches.

import { post, taskPath } from "../app/api.js";
import { setOptions } from "../app/changes.js";
import { follow, refresh, state, titleOf, watchesAsking } from "../app/state.js";
import { examplesView } from "../examples/view.js";
import { reportView } from "../report/view.js";
import { mayRetrain } from "../settings/recipe.js";
import { settingsView } from "../settings/view.js";
import { teachView } from "../teach/view.js";
import { button } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { notice } from "../ui/marks.js";
import { toast } from "../ui/toast.js";
import { counted, prose } from "../ui/wording.js";
import { lostViews } from "../watches/actions.js";
import { reviewCount, reviewView } from "./review.js";

export const TABS = {
  teach: { name: "Teach", drawing: "camera", view: teachView },
  examples: { name: "Examples", view: examplesView },
  review: { name: "Review", view: reviewView, count: reviewCount },
  report: { name: "Report", view: reportView },
  settings: { name: "Settings", view: settingsView },
};

// Most refits are over before anyone needs to hear of them.
const LONG_REFIT_MS = 2500;

export function tabs(task, current, signal) {
  const links = Object.entries(TABS).map(([tab, { name, drawing = tab, count }]) =>
    h(
      "a",
      { href: `#/tasks/${task}/${tab}`, "aria-current": tab === current && "page" },
      icon(drawing),
      h("span", name),
      count?.(task, signal),
    ),
  );
  return h("nav.tabs", { "aria-label": "This task" }, links);
}

export function taskView(task, tab, detail, signal) {
  const notices = h(".notices", { role: "status" });
  let refitSince = null;
  follow(() => {
    const { state: now, error, notes = [], upgrade, offer } = state.tasks.get(task)?.model ?? {};
    refitSince = now === "refitting" ? (refitSince ?? performance.now()) : null;
    const refitting = refitSince !== null && performance.now() - refitSince > LONG_REFIT_MS;
    document.body.classList.toggle("refitting", refitting);
    const drifting = watchesAsking(task)
      .filter(({ drift, view }) => drift && view !== "lost")
      .map(({ watch }) => watch);
    const failure = now === "failed" && error;
    redraw(notices, { failure, notes, upgrade, offer, drifting }, (facts) => draw(task, facts));
  }, signal);
  signal.addEventListener("abort", () => document.body.classList.remove("refitting"));
  return [
    notices,
    lostViews(() => watchesAsking(task), signal),
    TABS[tab].view(task, signal, detail),
  ];
}

async function changeToFlaws(task) {
  const consequence =
    "Its pictures are kept, and its label becomes “good”. It will answer good or flawed, so change whatever reads the old label.";
  if (!(await confirmed("Find flaws?", consequence, "Change the task"))) return;
  await setOptions(task, { kind: "flaw" });
}

function draw(task, { failure, notes, upgrade, offer, drifting }) {
  async function retrain() {
    if (!(await mayRetrain(task))) return;
    const { examples } = await post(`${taskPath(task)}/retrain`).finally(refresh);
    toast(`Retrained ${titleOf(task)} on ${counted(examples, "example")}.`);
  }
  return [
    failure && notice("bad", "The last refit failed.", prose(failure), button("Retrain", retrain)),
    notes.map((note) => notice("warn", null, prose(note))),
    upgrade && notice("info", null, prose(upgrade), button("Retrain", retrain)),
    offer &&
      notice(
        "info",
        "Are these good parts?",
        "A flaw task catches far more flaws, and shows where.",
        button("Find flaws", () => changeToFlaws(task)),
      ),
    drifting.length > 0 &&
      notice(
        "warn",
        `The view of ${drifting.join(", ")} has changed.`,
        "The camera may have moved, or the light changed. Teach a few pictures as it is now.",
        h("a.button", { href: `#/tasks/${task}/review` }, "Review frames"),
      ),
  ];
}
