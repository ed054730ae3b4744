// Changes to a task. The device records each under an id from here, and can take it back.

import { confirmed } from "../ui/dialog.js";
import { runJob, runStep } from "../ui/job.js";
import { forgetLatest, toast } from "../ui/toast.js";
import { counted } from "../ui/wording.js";
import { examplePath, get, getHealth, patch, post, remove, taskPath } from "./api.js";
import { wakeAll } from "./poll.js";
import { refresh } from "./state.js";

const TIMEOUT_SECONDS = 5;

/** After each undo, an event whose type is the task's name. */
export const undos = new EventTarget();

export const changesPath = (task) => `${taskPath(task)}/changes`;

/** The id is made before the first request, so a lost reply loses no undo. */
export class Change {
  constructor(task) {
    const random = crypto.getRandomValues(new Uint32Array(2));
    this.task = task;
    this.id = Array.from(random, (part) => part.toString(36)).join("");
    forgetLatest();
  }

  /** A request's options, with what makes it part of this change. */
  options(others) {
    return { ...others, headers: { "Elmcam-Change": this.id } };
  }

  /** What the device says that it did; null if nothing, and undefined if it does not answer. */
  summary() {
    return get(`${changesPath(this.task)}/${this.id}`, {}, TIMEOUT_SECONDS).then(
      ({ summary }) => summary,
      ({ code }) => (code === "no_change" ? null : undefined),
    );
  }

  /** Say what was done, and `also` more. An `error` broke it off, and is thrown if nothing was. */
  async report({ also, error, lasting = false } = {}) {
    const summary = await this.summary();
    if (error && !summary) throw error;
    const done = summary === undefined ? "The device has not said what it changed." : summary;
    const sentences = [done, also, error && `Then it stopped. ${error.message}`];
    toast(sentences.filter(Boolean).join(" ") || "Nothing was changed.", {
      undo: summary !== null && (() => undo(this.task, this.id)),
      task: this.task,
      bad: Boolean(error),
      lasting: lasting || Boolean(error),
    });
  }
}

/**
 * Do `work(options)`, which passes them to its requests, as one change, and report it.
 * `reporting(result)` may give the report's options.
 */
export async function change(task, work, reporting = () => ({})) {
  const made = new Change(task);
  let result;
  try {
    result = await work(made.options());
  } catch (error) {
    // It may be only the reply that was lost.
    if (error.code !== "offline" || !(await made.summary())) throw error;
  }
  await Promise.all([refresh(), made.report(reporting(result))]);
  return result;
}

/** Do `work(item, options)` for each item as one change. Resolves to how many are done. */
export async function changeEach(task, doing, items, work) {
  const made = new Change(task);
  const { done, error } = await runJob(doing, items, (item, options) =>
    work(item, made.options(options)).catch(unlessGone),
  );
  await made.report({ error, lasting: items.length > 1 });
  return done;
}

/** Someone else may have removed an example or a frame meanwhile, which must not end a job. */
export function unlessGone(error) {
  if (!["no_example", "no_frame"].includes(error.code)) throw error;
}

/** If it cannot be undone exactly, the user is asked first. */
export async function undo(task, id) {
  const send = (anyway) =>
    runStep("Undoing", (options) =>
      post(`${changesPath(task)}/${id}/undo`, { anyway }, {}, options),
    );
  let reply;
  try {
    reply = await send(false);
  } catch (error) {
    if (error.code !== "changed_since") throw error;
    const question = `${error.message} The rest can be undone, and then this change leaves the list.`;
    if (!(await confirmed("This cannot be undone exactly", question, "Undo the rest"))) return;
    reply = await send(true);
  }
  await refresh();
  wakeAll();
  undos.dispatchEvent(new Event(task));
  const how = reply.inexact.length ? "Undone in part" : "Undone";
  toast(reply.summary ? `${how}: ${reply.summary}` : `${how}.`);
}

export const teach = (task, picture, fields, options) =>
  post(`${taskPath(task)}/examples`, picture, fields, options);

export const knownWords = (count) =>
  count > 0 && `${counted(count, "picture")} had been taught already.`;

/** `examples` have an `id`. Resolves to how many are done. */
export const relabel = (task, examples, label) =>
  changeEach(task, "Relabelling", examples, ({ id }, options) =>
    patch(examplePath(task, id), { label }, options),
  );

export const markRight = (task, { id, label }) =>
  change(task, (options) => patch(examplePath(task, id), { label, confirmed: true }, options));

export async function forget(task, examples) {
  const forgetOne = ({ id }, options) => remove(examplePath(task, id), options);
  if ((await getHealth())?.storage !== "full")
    return changeEach(task, "Forgetting", examples, forgetOne);
  const title = `Forget ${counted(examples.length, "example")} for good?`;
  if (!(await confirmed(title, "Storage is full, so this cannot be undone.", "Forget"))) return 0;
  const { done, error } = await runJob("Forgetting", examples, (one, options) =>
    forgetOne(one, options).catch(unlessGone),
  );
  if (error) throw error;
  toast(`Forgot ${counted(done, "example")}.`);
  return done;
}
