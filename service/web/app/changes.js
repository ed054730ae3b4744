// Changes to a task's examples, each reported with a way to take it back.

import { runJob } from "../parts/job.js";
import { toast } from "../parts/toast.js";
import { counted, quoted } from "../parts/wording.js";
import { examplePath, get, getPicture, patch, post, Refusal, remove, taskPath } from "./api.js";

export const teach = (task, picture, fields, options) =>
  post(`${taskPath(task)}/examples`, picture, fields, options);

export const isNew = (receipt) => ["learned", "stored"].includes(receipt.status);

/** Someone else may have forgotten the example meanwhile, which must not end a job. */
function unlessGone(error) {
  if (error.code !== "no_example") throw error;
}

/** An undo that does `work` on each item. If it is broken off, it can be tried again. */
const undoing = (items, work, message) => async () => {
  const { done, error } = await runJob("Undoing", items, work);
  if (done < items.length) throw error ?? new Refusal("stopped", "It was stopped part of the way.");
  return message;
};

function report(message, error, options) {
  if (error)
    toast(`${message} Then it stopped. ${error.message}`, { ...options, bad: true, lasting: true });
  else toast(message, options);
}

/** Say what teaching did. The undo forgets the examples that were new. */
export function reportTaught(task, receipts, error) {
  const [added, labels] = [receipts.filter(isNew), new Set(receipts.map(({ label }) => label))];
  const corrected = receipts.filter(({ status }) => status === "relabelled").length;
  const known = receipts.length - added.length - corrected;
  const as = labels.size === 1 ? `as ${quoted([...labels][0])}` : `under ${labels.size} labels`;
  const sentences = [
    added.length && `Taught ${counted(added.length, "picture")} ${as}.`,
    corrected && `Changed the label of ${counted(corrected, "known picture")}.`,
    known && `${counted(known, "picture")} had been taught already.`,
  ];
  const forgetOne = ({ id }) => remove(examplePath(task, id)).catch(unlessGone);
  const undo =
    added.length > 0 && undoing(added, forgetOne, `Took back ${counted(added.length, "picture")}.`);
  if (receipts.length) report(sentences.filter(Boolean).join(" "), error, { undo });
  else if (error) throw error;
}

/** `examples` have `id` and `label`. Resolves to how many are done. */
export async function relabel(task, examples, label) {
  const give = (id, label) => patch(examplePath(task, id), { label }).catch(unlessGone);
  const { done, error } = await runJob("Relabelling", examples, ({ id }) => give(id, label));
  if (!done && error) throw error;
  const many = counted(done, "example");
  const undo = undoing(
    examples.slice(0, done),
    (old) => give(old.id, old.label),
    `Changed ${many} back.`,
  );
  report(`Relabelled ${many} as ${quoted(label)}.`, error, { undo, lasting: done > 1 });
  return done;
}

/** The device erases a forgotten picture at once, so the undo holds a copy in the browser. */
export async function forget(task, examples) {
  const copies = new Map();
  async function forgetOne({ id }) {
    const path = examplePath(task, id);
    if (!copies.has(id)) {
      const { label, group, region } = await get(path);
      copies.set(id, { picture: await copyOf(path), fields: { id, label, group, region } });
    }
    await remove(path);
  }
  const { done, error } = await runJob("Forgetting", examples, (one) =>
    forgetOne(one).catch(unlessGone),
  );
  if (!done && error) throw error;
  const kept = [...copies.values()].filter(({ picture }) => picture);
  const restore = ({ picture, fields }) => teach(task, picture, fields);
  const undo =
    kept.length > 0 && undoing(kept, restore, `Restored ${counted(kept.length, "example")}.`);
  report(`Forgot ${counted(done, "example")}.`, error, { undo, lasting: true });
  return done;
}

/** A damaged picture cannot be fetched, and must still be forgettable. */
const copyOf = (path) =>
  getPicture(`${path}/image`).catch((error) => {
    if (!error.code.endsWith("_picture")) throw error;
  });
