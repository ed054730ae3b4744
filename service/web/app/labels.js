// A task's labels: those with examples, and those that were added and have none yet.

import { post, Refusal, remove, taskPath } from "./api.js";
import { change } from "./changes.js";
import { isFlawTask, isNumberTask, state } from "./state.js";

const COLOURS = 8;
// A flaw task always has its two answers to teach.
const FLAW_COLOURS = new Map([
  ["good", "var(--accent)"],
  ["flawed", "var(--bad)"],
]);
const RESERVED = ["unknown", "unavailable"];

export const sameLabel = (one, other) => one.toLowerCase() === other.toLowerCase();

export const labelsPath = (task) => `${taskPath(task)}/labels`;

/** `{label, count}`, first those that were added, in that order. A number's values are not listed. */
export function labelsOf(task) {
  if (isNumberTask(task)) return [];
  const { added_labels: added = [], labels = {} } = state.tasks.get(task) ?? {};
  const first = isFlawTask(task) ? [...FLAW_COLOURS.keys(), ...added] : added;
  const found = new Map(first.map((label) => [label.toLowerCase(), { label, count: 0 }]));
  for (const [label, count] of Object.entries(labels))
    found.set(label.toLowerCase(), { label, count });
  return [...found.values()];
}

export const isFixedLabel = (task, label) => isFlawTask(task) && FLAW_COLOURS.has(label);

export function colourOf(task, label) {
  if (isNumberTask(task)) return "var(--accent)";
  if (isFixedLabel(task, label)) return FLAW_COLOURS.get(label);
  const { colours = {} } = state.tasks.get(task) ?? {};
  // A task from an earlier release gets its colours with its next change, in this same order.
  const place = Object.hasOwn(colours, label)
    ? colours[label]
    : labelsOf(task).findIndex((entry) => entry.label === label);
  return place < 0 ? "var(--edge)" : `var(--label-${place % COLOURS})`;
}

/** The service's rules, checked here for a prompt answer. */
export function tidyLabel(text) {
  const label = text
    .replace(/\p{Zs}/gu, " ")
    .trim()
    .normalize("NFC");
  const visible = label.replace(/[\u200c\u200d]/g, "");
  if (!visible) throw new Refusal("bad_label", "Type a label: what the picture shows.");
  if ([...label].length > 64 || /[\p{C}\p{Zl}\p{Zp}]/u.test(visible)) {
    throw new Refusal("bad_label", "A label has up to 64 printable characters.");
  }
  if (RESERVED.includes(label.toLowerCase())) {
    throw new Refusal(
      "bad_label",
      `“${label}” is reserved for when there is no answer. Use another word.`,
    );
  }
  return label;
}

/** The label as the service will spell it. */
export function checkedLabel(task, text) {
  const label = tidyLabel(text);
  return labelsOf(task).find((entry) => sameLabel(entry.label, label))?.label ?? label;
}

// In turn, so that labels which are typed quickly keep their order.
let adding = Promise.resolve();

/** It throws at once if `text` cannot be a new label. */
export function addLabel(task, text) {
  const label = checkedLabel(task, text);
  if (labelsOf(task).some((entry) => entry.label === label))
    throw new Refusal("bad_label", `There is a label “${label}” already.`);
  const add = () => change(task, (options) => post(labelsPath(task), { label }, {}, options));
  return (adding = adding.then(add, add));
}

export const removeLabel = (task, label) =>
  change(task, (options) => remove(labelsPath(task), { ...options, query: { label } }));
