// Teaching a reading: a meter's by typing it, and a count's by tapping its parts.

import { post, Refusal, watchPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { refresh, tasksOf } from "../app/state.js";
import { field, form, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { counted, quoted } from "../ui/wording.js";
import { valueWords } from "./links.js";
import { makeMissingTasks } from "./tasks.js";

// In steps of the last part: a typed reading that moves a rising value further is asked about.
const USUAL_CORRECTION = 100;

export const readingInput = (attributes) =>
  textInput({ inputmode: "decimal", required: true, enterkeyhint: "done", ...attributes });

/** Post to a capture's or an event's `path`, as one change to all the tasks of the watch. */
export async function teachParts(status, path, fields) {
  await makeMissingTasks(status);
  function reporting(receipt) {
    if (!receipt) return {};
    const news = (receipt.parts ?? [receipt]).filter((part) => part.status !== "duplicate");
    return news.length
      ? { instead: `Taught ${quoted(receipt.label)} to ${counted(news.length, "part")}.` }
      : { also: "This picture had been taught so already." };
  }
  return change(tasksOf(status), (options) => post(path, fields, {}, options), reporting);
}

/** `fields` are a capture's. Resolves to whether it was taught. */
export async function capture(status, fields) {
  const { watch, reading, value } = status;
  if (!fields.frame) throw new Refusal("no_picture", "There is no picture to teach.");
  const steps = Math.abs(Number(fields.label.replace(",", ".")) - value) * 10 ** reading.decimals;
  if (reading.rising && fields.part == null && value !== null && steps > USUAL_CORRECTION) {
    const title = `Go from ${valueWords(status, status.state)} to ${fields.label}?`;
    const consequence = "The typed reading becomes the value, and Home Assistant hears of it.";
    if (!(await confirmed(title, consequence, "Teach"))) return false;
  }
  await teachParts(status, `${watchPath(watch)}/capture`, fields);
  return true;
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
