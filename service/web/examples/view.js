// The gallery: a task's examples a page at a time, to relabel or forget in bulk.

import { get, taskPath } from "../app/api.js";
import { forget, relabel } from "../app/changes.js";
import { labelsOf } from "../app/labels.js";
import { poll } from "../app/poll.js";
import { follow, state } from "../app/state.js";
import { onDrop } from "../files/dropping.js";
import { teachFiles } from "../files/teaching.js";
import { poolPath } from "../pools/pool.js";
import { button, chip, iconButton } from "../ui/controls.js";
import { h, redraw, setText } from "../ui/dom.js";
import { pickLabel } from "../ui/label-picker.js";
import { labelMark, nothingYet } from "../ui/marks.js";
import { counted, number } from "../ui/wording.js";
import { exampleGrid } from "./grid.js";

const PAGE = 48;
const RETRY_SECONDS = 5;

export function examplesView(task, signal) {
  // Id → example. It outlasts a change of page, but not of filter.
  const selected = new Map();
  let filter = null;
  // The paths of the pages up to the one on view.
  let trail = [pagePath(PAGE)];
  let next = null;
  let loaded = null;
  // In a pool, label → the examples that are this device's own, and so have pictures here.
  let own = null;

  const [chips, selecting, pager, actions, empty] = [
    h(".chips", { role: "group", "aria-label": "Show" }),
    h(".row"),
    h("nav.pager", { "aria-label": "Pages" }),
    h(".actions"),
    h("div"),
  ];
  const pooled = h("p.small.muted", { hidden: true });
  const grid = exampleGrid(task, selected, draw);
  const element = h(
    ".stack.gallery",
    h(".row.apart", chips, selecting),
    pooled,
    grid.element,
    actions,
    empty,
    pager,
  );
  const counts = () =>
    labelsOf(task).map(({ label, count }) => ({ label, count: own ? own.get(label) : count }));
  const all = () =>
    own
      ? [...own.values()].reduce((sum, count) => sum + count, 0)
      : state.tasks.get(task)?.examples;
  const total = () =>
    (filter === null ? all() : counts().find(({ label }) => label === filter)?.count) ?? 0;

  function pagePath(limit) {
    return `${taskPath(task)}/examples?${new URLSearchParams({ order: "newest", limit, label: filter ?? "" })}`;
  }

  async function load() {
    const [path, revision] = [trail.at(-1), state.tasks.get(task)?.revision];
    if (loaded === `${revision} ${path}`) return;
    const page = await get(path);
    const pool = state.tasks.get(task)?.pool && (await get(poolPath(task)));
    own = pool ? new Map(Object.entries(pool.own)) : null;
    if (path !== trail.at(-1)) return;
    const outlived = !page.examples.length || total() <= PAGE * (trail.length - 1);
    if (outlived && trail.length > 1) return turnTo(trail.slice(0, -1));
    [loaded, next] = [`${revision} ${path}`, page.next?.slice(1)];
    grid.show(page.examples);
    draw();
  }
  const reload = poll(load, RETRY_SECONDS, signal);

  function turnTo(paths) {
    trail = paths;
    next = null;
    scrollTo(0, 0);
    reload();
  }

  function showOnly(label) {
    filter = label;
    selected.clear();
    turnTo([pagePath(PAGE)]);
    draw();
  }

  async function selectAll() {
    const asked = filter;
    for (let path = pagePath(1000); path;) {
      const page = await get(path);
      if (asked !== filter) return;
      for (const example of page.examples) selected.set(example.id, example);
      path = page.next?.slice(1);
    }
    draw();
  }

  function clear() {
    selected.clear();
    draw();
  }

  /** Whatever a job did not get to stays selected. */
  async function change(job) {
    const examples = [...selected.values()];
    const done = await job(examples);
    for (const { id } of examples.slice(0, done)) selected.delete(id);
    draw();
  }

  const forgetSelected = () => change((examples) => forget(task, examples));
  async function relabelSelected() {
    const label = await pickLabel(task, `Relabel ${counted(selected.size, "example")} as`);
    if (label) await change((examples) => relabel(task, examples, label));
  }

  function draw() {
    const labels = counts().filter(({ count }) => count);
    if (filter !== null && !total()) return showOnly(null);
    const [count, everything] = [total(), all()];
    const only = (label, name, count) =>
      chip([name, h("span.count", number(count))], label === filter, () => showOnly(label));
    redraw(
      chips,
      [labels, filter, everything],
      () =>
        count > 0 && [
          only(null, "All", everything),
          labels.map(({ label, count }) => only(label, labelMark(task, label), count)),
        ],
    );
    redraw(selecting, count, () => [
      count > PAGE && button("Select page", grid.selectPage, { look: ".quiet" }),
      count > 0 && button(`Select all ${number(count)}`, selectAll, { look: ".quiet" }),
    ]);
    redraw(
      actions,
      selected.size,
      (size) =>
        size > 0 && [
          iconButton("close", "Clear the selection", clear),
          h("strong", { role: "status" }, `${number(size)} selected`),
          button("Relabel", relabelSelected, { drawing: "tag", look: ".primary" }),
          button("Forget", forgetSelected, { drawing: "trash", look: ".danger" }),
        ],
    );
    const pages = Math.max(Math.ceil(count / PAGE), trail.length);
    redraw(
      pager,
      [trail.length, pages, next],
      () =>
        pages > 1 && [
          button("Newer", () => trail.length > 1 && turnTo(trail.slice(0, -1)), {
            drawing: "back",
            "aria-disabled": `${trail.length === 1}`,
          }),
          h("span.muted", { role: "status" }, `Page ${trail.length} of ${number(pages)}`),
          button("Older", () => next && turnTo([...trail, next]), {
            drawing: "forward",
            look: ".onward",
            "aria-disabled": `${!next}`,
          }),
        ],
    );
    redraw(
      empty,
      count > 0,
      (any) =>
        !any &&
        nothingYet(
          "examples",
          "No examples yet",
          "Every picture that you teach is kept here.",
          h("a.button.primary", { href: `#/tasks/${task}/teach` }, "Teach some"),
        ),
    );
    const others = own ? state.tasks.get(task)?.examples - everything : 0;
    setText(pooled, `It also learns from ${counted(others, "example")} on other devices.`);
    pooled.hidden = !others;
    grid.mark();
  }

  follow(() => {
    draw();
    reload();
  }, signal);
  element.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") clear();
    if (key === "Delete") actions.querySelector(".danger")?.click();
  });
  onDrop(element, (files) => teachFiles(task, files, { label: filter }));
  return element;
}
