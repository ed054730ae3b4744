// Changes to a task. The device records each under an id from here, and can take it back.
//
// `tasks` is a task's name, or a list of them: a meter's parts and a backup may change several.

import { confirmed } from "../ui/dialog.js";
import { runJob, runStep } from "../ui/job.js";
import { forgetLatest, toast } from "../ui/toast.js";
import { counted } from "../ui/wording.js";
import {
  examplePath,
  get,
  getHealth,
  patch,
  post,
  put,
  refusalOf,
  remove,
  taskPath,
} from "./api.js";
import { wakeAll } from "./poll.js";
import { refresh } from "./state.js";

const TIMEOUT_SECONDS = 5;
// Another kind or scale is fitted before the reply, which takes a small board a while.
const [OPTION_SECONDS, FIT_SECONDS] = [30, 600];

/** After each undo, an event whose type is the task's name. */
export const undos = new EventTarget();

export const changesPath = (task) => `${taskPath(task)}/changes`;

export const joined = (summaries) => [...new Set(summaries)].filter(Boolean).join(" ");

/** The id is made before the first request, so a lost reply loses no undo. */
export class Change {
  constructor(tasks) {
    const random = crypto.getRandomValues(new Uint32Array(2));
    this.tasks = [tasks].flat();
    this.id = Array.from(random, (part) => part.toString(36)).join("");
    forgetLatest();
  }

  /** A request's options, with what makes it part of this change. */
  options(others) {
    return { ...others, headers: { "Elmcam-Change": this.id } };
  }

  /** What the device says that it did; null if nothing, and undefined if it does not answer. */
  async summary() {
    const ofTask = (task) =>
      get(`${changesPath(task)}/${this.id}`, {}, TIMEOUT_SECONDS).then(
        ({ summary }) => summary,
        ({ code }) => (code === "no_change" ? null : undefined),
      );
    const found = await Promise.all(this.tasks.map(ofTask));
    return joined(found) || (found.includes(undefined) ? undefined : null);
  }

  /**
   * Say what was done, in the device's words or `instead`, and `also` more.
   * An `error` broke it off, and is thrown if nothing was.
   */
  async report({ instead, also, error, lasting = false } = {}) {
    const summary = await this.summary();
    if (error && !summary) throw error;
    const done =
      summary === undefined
        ? "The device has not said what it changed."
        : summary && (instead ?? summary);
    const sentences = [done, also, error && `Then it stopped. ${error.message}`];
    toast(sentences.filter(Boolean).join(" ") || "Nothing was changed.", {
      undo: summary !== null && (() => undo(this.tasks, this.id)),
      tasks: this.tasks,
      bad: Boolean(error),
      lasting: lasting || Boolean(error),
    });
  }
}

/**
 * Do `work(options)`, which passes them to its requests, as one change, and report it.
 * `reporting(result)` may give the report's options.
 */
export async function change(tasks, work, reporting = () => ({})) {
  const made = new Change(tasks);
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
export async function undo(tasks, id) {
  const replies = [];
  for (const task of tasks) {
    // Of several tasks, some may have had no share in it.
    const reply = await undoIn(task, id).catch((error) => {
      if (error.code !== "no_change") throw error;
      return null;
    });
    if (reply === undefined) break;
    if (reply) replies.push(reply);
    else if (task === tasks.at(-1) && !replies.length) throw refusalOf({ code: "no_change" });
  }
  if (!replies.length) return;
  await refresh();
  wakeAll();
  for (const { task } of replies) undos.dispatchEvent(new Event(task));
  const how = replies.some(({ inexact }) => inexact.length) ? "Undone in part" : "Undone";
  const summary = joined(replies.map(({ summary }) => summary));
  toast(summary ? `${how}: ${summary}` : `${how}.`);
}

/** Resolves to the device's reply; or to undefined, if the user calls it off. */
async function undoIn(task, id) {
  const send = (anyway) =>
    runStep("Undoing", (options) =>
      post(`${changesPath(task)}/${id}/undo`, { anyway }, {}, options),
    );
  try {
    return await send(false);
  } catch (error) {
    if (error.code !== "changed_since") throw error;
    const question = `${error.message} The rest can be undone, and then this change leaves the list.`;
    if (await confirmed("This cannot be undone exactly", question, "Undo the rest"))
      return send(true);
  }
}

/** Set some of a task's options, such as its title or region. */
export function setOptions(task, keys) {
  const seconds = keys.kind || keys.scale ? FIT_SECONDS : OPTION_SECONDS;
  return change(task, (options) => put(taskPath(task), keys, { ...options, seconds }));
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
