// Where a watch is taught, and how its number is written.

import { state } from "../app/state.js";

export const NEW_READING = "#/readings";
export const readingLink = (watch) => `${NEW_READING}/${watch}`;

export const liveLink = ({ watch, task, parts }) =>
  parts ? readingLink(watch) : `#/tasks/${task}/teach/${watch}`;

export const isNumeric = ({ task, reading }) =>
  Boolean(reading) || state.tasks.get(task)?.kind === "number";

export function valueWords({ task, reading, parts }, value) {
  if (reading?.kind === "count") return `${value} of ${parts.length} ${reading.label}`;
  return [value, reading ? reading.unit : state.tasks.get(task)?.scale?.unit].join(" ").trim();
}
