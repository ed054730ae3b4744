// Which task reads each part. Wheels look alike and share one; each dial has a face of its own.

import { put, taskPath } from "../app/api.js";
import { freeName } from "../app/names.js";
import { state, tasksOf } from "../app/state.js";

const DIGIT = { min: 0, max: 10, wraps: true };

const isDial = (task) => Boolean(state.tasks.get(task)?.scale?.degrees);

/** Else a lesson would make a deleted task anew as one of labels, which reads no half-rolled wheel. */
export async function makeMissingTasks(status) {
  if (status.reading.kind !== "digits") return;
  for (const task of tasksOf(status))
    if (!state.tasks.has(task)) await put(taskPath(task), { kind: "number", scale: DIGIT });
}

/** Whether a task was taught for such a reading, as one is that has outlived its watch. */
function suits(task, reading) {
  const { scale, labels } = state.tasks.get(task);
  if (reading.kind === "count") return Object.hasOwn(labels, reading.label);
  return !isDial(task) && Object.entries(DIGIT).every(([key, value]) => scale?.[key] === value);
}

/**
 * `{task, parts, wanted}` for what was `drawn`. `wanted` maps the tasks to make to their options.
 * `current` is the watch's task, if it has one. The names in `ours` were made by an earlier try.
 */
export function assignTasks(watch, reading, drawn, current, ours) {
  const wanted = new Map();
  function newTask(stem, degrees) {
    const isTaken = (name) => wanted.has(name) || (state.tasks.has(name) && !ours.has(name));
    const task = freeName(stem, isTaken);
    const scale = { ...DIGIT, ...(degrees && { degrees }) };
    wanted.set(task, reading.kind === "digits" ? { kind: "number", scale } : {});
    return task;
  }
  let shared = current && !isDial(current) ? current : null;
  const sharedTask = () =>
    (shared ??= state.tasks.has(watch) && suits(watch, reading) ? watch : newTask(watch));
  const parts = drawn.map(({ degrees, ...part }, place) => {
    if (degrees) return { ...part, task: newTask(`${watch.slice(0, 52)}-dial-${place}`, degrees) };
    return "task" in part ? part : { ...part, task: sharedTask() };
  });
  const task = current ?? shared ?? parts[0].task;
  for (const part of parts) if (part.task === task) part.task = null;
  return { task, parts, wanted };
}
