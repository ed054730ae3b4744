// Teaching a reading: a meter's by typing it, and a count's by tapping its parts.

import { post, Refusal, watchPath } from "../app/api.js";
import { Change, undo } from "../app/changes.js";
import { refresh } from "../app/state.js";
import { field, form, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { counted, quoted } from "../ui/wording.js";
import { valueWords } from "./links.js";

// In steps of the last part: a typed reading that moves a rising value further is asked about.
const USUAL_CORRECTION = 100;

export const readingInput = (attributes) =>
  textInput({ inputmode: "decimal", required: true, enterkeyhint: "done", ...attributes });

/** Post to a capture's or an event's `path`, as one change to each of the tasks that it teaches. */
export async function teachParts(task, path, fields) {
  const made = new Change(task);
  const receipt = await post(path, fields, {}, made.options());
  const news = (receipt.parts ?? [receipt]).filter(({ status }) => status !== "duplicate");
  const tasks = [...new Set(news.map((part) => part.task))];
  async function takeBack() {
    for (const each of tasks) await undo(each, made.id);
  }
  const words = `Taught ${quoted(receipt.label)} to ${counted(news.length, "part")}.`;
  toast(news.length ? words : "This picture had been taught so already.", {
    undo: news.length > 0 && takeBack,
    task,
  });
  await refresh();
  return receipt;
}

/** `fields` are a capture's. Resolves to whether it was taught. */
export async function capture(status, fields) {
  const { watch, task, reading, value } = status;
  if (!fields.frame) throw new Refusal("no_picture", "There is no picture to teach.");
  const steps = Math.abs(Number(fields.label.replace(",", ".")) - value) * 10 ** reading.decimals;
  if (reading.rising && fields.part == null && value !== null && steps > USUAL_CORRECTION) {
    const title = `Go from ${valueWords(status, status.state)} to ${fields.label}?`;
    const consequence = "The typed reading becomes the value, and Home Assistant hears of it.";
    if (!(await confirmed(title, consequence, "Teach"))) return false;
  }
  try {
    return Boolean(await teachParts(task, `${watchPath(watch)}/capture`, fields));
  } catch (error) {
    if (error.code !== "no_frame") throw error;
    throw new Refusal(
      "no_frame",
      "That picture is no longer kept. Check the new one, and try again.",
    );
  }
}

/** Resolves to what `send(text)` gives, once it has taken the typed number. */
export function askReading(title, hint, verb, send) {
  const typed = readingInput({ autofocus: true });
  return dialog(title, (close) =>
    form(async () => close(await send(typed.value)), field("Reading", typed, hint), [
      h("button.button.primary", verb),
    ]),
  );
}

export const setValue = ({ watch }) =>
  askReading(
    `Set the value of ${watch}`,
    "For a new meter, or after a wrong rise. Home Assistant takes a fall for a new meter.",
    "Set value",
    (value) => post(`${watchPath(watch)}/value`, { value }).then(refresh),
  );
