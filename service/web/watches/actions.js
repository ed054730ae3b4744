// Pausing and renaming a watch.

import { post, watchPath } from "../app/api.js";
import { checkedName } from "../app/names.js";
import { refresh, state } from "../app/state.js";
import { button, field, form, textInput } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

export function pauseButton(watch, paused) {
  const verb = paused ? "Resume" : "Pause";
  const press = () => post(`${watchPath(watch)}/${verb.toLowerCase()}`).finally(refresh);
  const drawing = paused ? "play" : "pause";
  return button(verb, press, { drawing, "aria-label": `${verb} ${watch}` });
}

/** Resolves to the new name, or to undefined. */
export function renameWatch(watch) {
  const typed = textInput({ value: watch, required: true, autofocus: true });
  async function rename() {
    const name = checkedName(typed.value);
    await post(`${watchPath(watch)}/rename`, { name });
    await refresh();
    toast(`Renamed the watch ${watch} to ${name}.`);
    return name;
  }
  const hint = state.mqtt.root
    ? "Its topics and its entities in Home Assistant change too, so update your automations."
    : "Its history goes with it.";
  return dialog(`Rename ${watch}`, (close) =>
    form(async () => close(await rename()), field("Name", typed, hint), [
      h("button.button.primary", "Rename"),
    ]),
  );
}
