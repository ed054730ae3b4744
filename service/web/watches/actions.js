// Pausing, triggering and renaming a watch, and accepting its new view.

import { post, watchPath } from "../app/api.js";
import { checkedName } from "../app/names.js";
import { follow, refresh, state, watchNamed } from "../app/state.js";
import { button, field, form, textInput } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { notice } from "../ui/marks.js";
import { toast } from "../ui/toast.js";
import { quoted } from "../ui/wording.js";

export function pauseButton(watch, paused) {
  const verb = paused ? "Resume" : "Pause";
  const press = () => post(`${watchPath(watch)}/${verb.toLowerCase()}`).finally(refresh);
  const drawing = paused ? "play" : "pause";
  return button(verb, press, { drawing, "aria-label": `${verb} ${watch}` });
}

export function triggerButton(watch) {
  async function press() {
    const answer = await post(`${watchPath(watch)}/trigger`).finally(refresh);
    const said = answer.verdict === "unknown" ? "something unknown" : quoted(answer.label);
    toast(
      `The watch ${watch} sees ${said}${answer.verdict === "unsure" ? ", but is unsure" : ""}.`,
    );
  }
  return button("Look now", press, { "aria-label": `Look now, with ${watch}` });
}

export const canAccept = ({ view, online }) => view === "lost" && online;

export function acceptButton({ watch, source }) {
  async function accept() {
    await post(`${watchPath(watch)}/accept`);
    await refresh();
    toast(`Accepted the new view of ${quoted(source)}. Check that its regions are in the right places.`);
  }
  return button("Accept new view", accept, { look: ".primary" });
}

/** One notice for each source of `watches()` whose view is lost. */
export function lostViews(watches, signal) {
  const element = h(".notices", { role: "status" });
  const draw = ([source, watch]) =>
    notice(
      "bad",
      `The view of ${quoted(source)} is lost.`,
      "Put the camera back, or keep it as it is.",
      acceptButton({ watch, source }),
    );
  follow(() => {
    const lost = new Map(
      watches()
        .filter(canAccept)
        .map(({ source, watch }) => [source, watch]),
    );
    redraw(element, [...lost], (all) => all.map(draw));
  }, signal);
  return element;
}

/** Resolves to the new name, or to undefined. */
export function renameWatch(watch) {
  const typed = textInput({ value: watch, required: true, autofocus: true });
  async function rename() {
    const name = checkedName(typed.value);
    if (name === watch) return;
    const refusal = await post(`${watchPath(watch)}/rename`, { name }).then(
      () => null,
      (error) => error,
    );
    await refresh();
    // It may be only the reply that was lost.
    if (refusal && (watchNamed(watch) || !watchNamed(name))) throw refusal;
    const ownPage = new RegExp(`^(#/(?:watches|readings|tasks/[^/]+/teach)/)${watch}(?=/|$)`);
    if (ownPage.test(location.hash))
      location.replace(location.hash.replace(ownPage, (_, before) => before + name));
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
