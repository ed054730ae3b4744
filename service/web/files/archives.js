// Backups: downloading one, and sending one back in pieces.

import { get, post, put, Refusal, remove } from "../app/api.js";
import { button } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { runJob, showProgress } from "../parts/job.js";
import { refresh } from "../app/state.js";
import { toast } from "../parts/toast.js";
import { counted, prose } from "../parts/wording.js";
import { fileList, showOutcome } from "./outcome.js";
import { pickFiles } from "./picking.js";

const PIECE_BYTES = 2 ** 20;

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
      const [file] = await pickFiles({ accept: ".zip,application/zip" });
      if (file) await restore(file, fields);
    },
    { drawing: "upload", look },
  );

/** `fields` may name the `task` to merge it into, and a `label` for all of its pictures. */
export async function restore(file, fields = {}) {
  const { id } = await post("v1/imports", { name: file.name, size: file.size, ...fields });
  const path = `v1/imports/${id}`;
  const offsets = Array.from(
    { length: Math.ceil(file.size / PIECE_BYTES) },
    (_, piece) => piece * PIECE_BYTES,
  );
  async function send(offset) {
    const piece = await file.slice(offset, offset + PIECE_BYTES).arrayBuffer();
    await put(`${path}?offset=${offset}`, new Blob([piece]));
  }
  const { done, error } = await runJob("Sending the archive (MB)", offsets, send);
  if (done < offsets.length) {
    await remove(path).catch(() => {});
    if (error) throw error;
    return;
  }
  await post(`${path}/start`);
  const outcome = await untilEnded(path).finally(refresh);
  if (!outcome)
    return toast(
      "Stopped. What was restored so far is kept; send the archive again for the rest.",
      { lasting: true },
    );
  if (outcome.error) throw new Refusal(outcome.error.code, outcome.error.message);
  report(outcome);
}

async function untilEnded(path) {
  const progress = showProgress("Restoring");
  try {
    while (!progress.signal.aborted) {
      const status = await get(path).catch((error) => {
        if (!error.passing) throw error;
        return { state: "waiting for the device" };
      });
      if (["done", "failed"].includes(status.state)) return status;
      if (status.state === "importing") progress.show(status.done, status.total);
      else progress.say(status.state);
      await new Promise((resume) => setTimeout(resume, 500));
    }
    await remove(path);
  } finally {
    progress.end();
  }
}

function report({ tasks, notes, problems }) {
  const total = (key) => tasks.reduce((sum, task) => sum + task[key], 0);
  const before = total("duplicate") + total("kept");
  const known = before ? ` ${counted(before, "example")} had been taught already.` : "";
  toast(
    `Added ${counted(total("added") + total("renamed"), "example")} to ${tasks.length === 1 ? tasks[0].task : counted(tasks.length, "task")}.${known}`,
    { lasting: true },
  );
  if (!notes.length && !problems.length) return;
  showOutcome("About the archive", [
    notes.map((note) => h("p.small", prose(note))),
    fileList(
      "Refused",
      problems.map(({ file, message }) => [file, message]),
      true,
    ),
  ]);
}
