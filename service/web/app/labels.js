// A task's labels. The service knows one only by its examples, so empty ones are kept here.

import { Refusal } from "./api.js";
import { recall, remember } from "./memory.js";
import { announce, state } from "./state.js";

const COLOURS = 8;
const RESERVED = ["unknown", "unavailable"];

export const sameLabel = (one, other) => one.toLowerCase() === other.toLowerCase();

/** `{label, count}`, first those that were added in this browser, in that order. */
export function labelsOf(task) {
  const found = new Map(
    (recall(task).labels ?? []).map((label) => [label.toLowerCase(), { label, count: 0 }]),
  );
  for (const [label, count] of Object.entries(state.tasks.get(task)?.labels ?? {})) {
    found.set(label.toLowerCase(), { label, count });
  }
  return [...found.values()];
}

export function colourOf(task, label) {
  const place = labelsOf(task).findIndex((entry) => entry.label === label);
  return place < 0 ? "var(--edge)" : `var(--label-${place % COLOURS})`;
}

/** The label as the service will spell it. Its rules are checked here for a prompt answer. */
export function checkedLabel(task, text) {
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
  return labelsOf(task).find((entry) => sameLabel(entry.label, label))?.label ?? label;
}

export function addLabel(task, text) {
  const label = checkedLabel(task, text);
  const labels = labelsOf(task).map((entry) => entry.label);
  if (labels.includes(label))
    throw new Refusal("bad_label", `There is a label “${label}” already.`);
  remember(task, { labels: [...labels, label] });
  announce();
}

export function removeLabel(task, label) {
  remember(task, { labels: recall(task).labels.filter((kept) => !sameLabel(kept, label)) });
  announce();
}
