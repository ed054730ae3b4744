// Backups: downloading one, and sending one back in pieces.

import { get, post, put, refusalOf, remove } from "../app/api.js";
import { Change, undo } from "../app/changes.js";
import { refresh, titleOf } from "../app/state.js";
import { button } from "../ui/controls.js";
import { choose } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { showProgress, withRetries } from "../ui/job.js";
import { toast } from "../ui/toast.js";
import { counted, prose } from "../ui/wording.js";
import { fileList, showOutcome } from "./outcome.js";
import { pickFiles } from "./picking.js";

const PIECE_BYTES = 2 ** 20;
const POLL_MS = 300;

/** One within a folder is passed over, as it is within a zip. `.tm` is Teachable Machine's. */
export const isArchive = ({ path }) => path.length === 1 && /\.(zip|tm)$/i.test(path[0]);

/** Of one task, or of all. */
export const downloadLink = (text, task) =>
  h(
    "a.button",
    { href: task ? `v1/export?task=${task}` : "v1/export", download: "" },
    icon("download"),
    text,
  );

export const restoreButton = (text, fields = {}, look = "") =>
  button(
    text,
    async () => {
      const files = await pickFiles({ accept: ".zip,.tm,application/zip", multiple: true });
      if (files.length) await restore(files, fields);
    },
    { drawing: "upload", look },
  );

/** `fields` may name the `task` to merge them into, and a `label` for all of their pictures. */
export async function restore(files, fields = {}) {
  const [made, results] = [new Change(fields.task), []];
  for (const file of files) {
    const result = await restoreOne(file, fields, made).catch((error) => ({ file, error }));
    if (result) results.push(result);
    if (result?.error?.code === "stopped") break;
  }
  refresh();
  const stopped = results.at(-1)?.error?.code === "stopped" && results.pop();
  if (files.length === 1 && results[0]?.error) throw results[0].error;
  if (results.length) report(results, made);
  if (stopped) showLeft(files.slice(files.indexOf(stopped.file)), fields);
}

/** Resolves to the import's last status, with its `file` and `fields`; or to nothing. */
async function restoreOne(file, fields, made) {
  const status = await sent(file, fields, made);
  if (!status.error) return { ...status, file, fields };
  const { task } = fields;
  if (!task || fields.only || status.holds.length < 2) throw refusalOf(status.error);
  const held = status.holds.toSorted((a, b) => (b === task) - (a === task));
  const wanted = await choose(
    "Which of its tasks?",
    `${file.name} holds several. Add one of them to ${task}, or restore each under its own name.`,
    [...held.map((only) => [only, { ...fields, only }]), ["Restore them all", {}]],
  );
  return wanted && restoreOne(file, wanted, made);
}

async function sent(file, fields, made) {
  const progress = showProgress(`Restoring ${file.name}`);
  const ask = (work) => withRetries(progress, work);
  let path;
  try {
    const opening = { name: file.name, size: file.size, ...fields };
    path = `v1/imports/${(await ask((options) => post("v1/imports", opening, {}, options))).id}`;
    for (let offset = 0; offset < file.size; offset += PIECE_BYTES) {
      progress.show(offset / PIECE_BYTES, Math.ceil(file.size / PIECE_BYTES), "MB");
      const piece = new Blob([await file.slice(offset, offset + PIECE_BYTES).arrayBuffer()]);
      await ask((options) => put(`${path}?offset=${offset}`, piece, options));
    }
    let status = await ask((options) =>
      post(`${path}/start`, undefined, {}, made.options(options)),
    );
    while (!["done", "failed"].includes(status.state)) {
      if (status.state === "importing") progress.show(status.done, status.total);
      else progress.say(status.state);
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      status = await ask(() => get(path, {}, 30));
    }
    return status;
  } catch (error) {
    if (path) remove(path).catch(() => {});
    throw error;
  } finally {
    progress.end();
  }
}

const showLeft = (files, fields) =>
  showOutcome(`Stopped with ${counted(files.length, "archive")} left`, (close) => [
    h("p.small", "What was restored so far is kept, and is not added twice."),
    button("Restore the rest", () => (close(), restore(files, fields))),
    fileList(
      "Left out, whole or in part",
      files.map(({ name }) => [name]),
      true,
    ),
  ]);

const totalOf = (results, ...fates) =>
  results
    .flatMap(({ tasks = [] }) => tasks)
    .flatMap((outcome) => fates.map((fate) => outcome[fate]))
    .reduce((sum, count) => sum + count, 0);

function report(results, made) {
  const all = (key) => results.flatMap((result) => result[key] ?? []);
  const names = [...new Set(all("tasks").map(({ task }) => task))];
  const total = (...fates) => totalOf(results, ...fates);
  const [added, changed, known, kept] = [
    total("added", "renamed"),
    total("relabelled"),
    total("duplicate"),
    total("kept"),
  ];
  const sentences = [
    `Added ${counted(added, "example")} to ${names.length === 1 ? titleOf(names[0]) : counted(names.length, "task")}.`,
    changed && `Changed the label of ${counted(changed, "example")}.`,
    known && `${counted(known, "example")} had been taught already.`,
    kept && `${counted(kept, "example")} kept another label.`,
  ];
  const undoing = added + changed > 0 && (() => undo(names, made.id));
  if (names.length)
    toast(sentences.filter(Boolean).join(" "), { undo: undoing, tasks: names, lasting: true });

  const notes = [
    ...all("notes"),
    ...all("watches")
      .filter(({ status }) => status === "kept")
      .map(({ watch }) => `The watch ${watch} stays as it is here, and not as in the archive.`),
  ];
  const refused = [
    ...results.filter(({ error }) => error).map(({ file, error }) => [file.name, error.message]),
    ...all("problems").map((problem) => [problem.file, refusalOf(problem).message]),
  ];
  async function relabel() {
    for (const { file, fields } of results.filter((result) => totalOf([result], "kept")))
      await restore([file], { ...fields, relabel: true });
  }
  if (!notes.length && !refused.length && !kept) return;
  showOutcome("About the archive", (close) => [
    kept > 0 && [
      h(
        "p.small",
        `The archive has another label for ${counted(kept, "example")} than the one here.`,
      ),
      button("Use the archive's labels", () => (close(), relabel())),
    ],
    notes.map((note) => h("p.small", prose(note))),
    fileList("Refused", refused, true),
  ]);
}
