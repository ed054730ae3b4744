// Making, changing and deleting a watch.

import { put, Refusal, remove, watchPath } from "../app/api.js";
import { refresh, state } from "../app/state.js";
import { button, field, form, select, textInput } from "../parts/controls.js";
import { dialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { toast } from "../parts/toast.js";
import { asName } from "../parts/wording.js";
import { followFields, numberOf, secondsInput } from "./follow.js";

const USUAL_INTERVAL = 2;
const SIDES = ["Left", "Top", "Right", "Bottom"];

const isTaken = (name) => state.watches.some(({ watch }) => watch === name);

function freeName(task) {
  let name = task;
  for (let count = 2; isTaken(name); count++) name = `${task.slice(0, 60)}-${count}`;
  return name;
}

/** Without `watch`, a new one is made. Resolves to its name once it is saved. */
export function editWatch({
  watch,
  task,
  source,
  region,
  interval = USUAL_INTERVAL,
  hold = 2,
  follow = null,
}) {
  const name = textInput({ value: freeName(task), required: true, autofocus: true });
  const sources = select([...new Set([source, ...state.sources.map((one) => one.source)])], source);
  const [every, steady] = [secondsInput(interval), secondsInput(hold)];
  // Unrounded, since any change of region resets the watch's state.
  const sides = (region ?? [0, 0, 1, 1]).map((side) =>
    h("input", {
      type: "number",
      min: 0,
      max: 100,
      step: "any",
      required: true,
      value: Number((100 * side).toFixed(2)),
    }),
  );
  const sideOf = (input, place) =>
    input.value === input.defaultValue && region
      ? region[place]
      : Number((input.value / 100).toFixed(4));
  const following = followFields(follow);

  async function save() {
    const saved = watch ?? asName(name.value);
    if (!saved) throw new Refusal("bad_name", "A name needs a letter from a to z, or a digit.");
    if (!watch && isTaken(saved))
      throw new Refusal("bad_name", `There is a watch ${saved} already.`);
    const definition = {
      task,
      source: sources.value,
      region: sides.map(sideOf),
      interval: numberOf(every),
      hold: numberOf(steady),
      follow: following.read(),
    };
    await put(watchPath(saved), definition);
    await refresh();
    toast(`Saved the watch ${saved}.`);
    return saved;
  }

  async function erase() {
    const before = state.watches.find((other) => other.watch === watch);
    await remove(watchPath(watch));
    await refresh();
    const undo = () =>
      put(watchPath(watch), before)
        .then(refresh)
        .then(() => `Restored the watch ${watch}.`);
    toast(`Deleted the watch ${watch}. Its examples stay.`, { undo, lasting: true });
  }

  return dialog(watch ? `Edit ${watch}` : "New watch", (close) =>
    form(
      async () => close(await save()),
      [
        !watch &&
          h(
            "p.muted",
            "A watch keeps looking when this page is closed, and reports a steady state.",
          ),
        h(".fields", !watch && field("Name", name), field("Source", sources)),
        h(
          ".fields",
          field("Look every (s)", every, "If empty, only when it is triggered."),
          field("Hold (s)", steady, "How long a new state must last."),
        ),
        h(
          "details",
          h("summary", "Region, in percent"),
          h(
            ".fields.four",
            sides.map((input, place) => field(SIDES[place], input)),
          ),
        ),
        following.element,
      ],
      [
        h("button.button.primary", "Save watch"),
        watch &&
          button("Delete watch", () => erase().finally(close), {
            drawing: "trash",
            look: ".danger",
          }),
      ],
    ),
  );
}
