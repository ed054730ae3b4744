// Making, changing and deleting a watch.

import { get, put, Refusal, remove, watchPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { FIELD_NAMES } from "../app/messages.js";
import { checkedName, freeName } from "../app/names.js";
import { isNumberTask, refresh, state, watchNamed } from "../app/state.js";
import { WHOLE } from "../teach/region.js";
import { button, field, form, numberInput, numberOf, select, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { renameWatch } from "./actions.js";
import { followFields } from "./follow.js";
import { changedKeys, watchSaver } from "./saving.js";

const USUAL_INTERVAL = 2;
const SHORTEST_INTERVAL = 0.01;
const WHEN_UNSURE = [
  ["guess", "Take its best guess"],
  ["keep", "Keep the last state"],
];
const WHEN_MOVED = [
  ["true", "Move the region with the scene"],
  ["false", "Leave the region where it is"],
];
const SIDES = ["Left", "Top", "Right", "Bottom"];

/** Without `watch`, a new one is made. Resolves to its name once it is saved. */
export function editWatch({
  watch,
  task,
  source,
  region,
  interval = USUAL_INTERVAL,
  hold = 2,
  dead_band: deadBand = null,
  parts = null,
  follow = null,
  align = true,
  when_unsure: whenUnsure = "guess",
}) {
  const name = textInput({ value: freeName(task, watchNamed), required: true, autofocus: true });
  const sources = select([...new Set([source, ...state.sources.map((one) => one.source)])], source);
  const every = numberInput({ min: SHORTEST_INTERVAL, value: interval });
  const [steady, band] = [hold, deadBand].map((value) => numberInput({ min: 0, value }));
  // Unrounded, since any change of region resets the watch's state.
  const sides = (region ?? WHOLE).map((side) =>
    numberInput({ min: 0, max: 100, required: true, value: Number((100 * side).toFixed(2)) }),
  );
  const sideOf = (input, place) =>
    input.value === input.defaultValue && region
      ? region[place]
      : Number((input.value / 100).toFixed(4));
  const [unsure, moved] = [select(WHEN_UNSURE, whenUnsure), select(WHEN_MOVED, `${align}`)];
  const following = followFields(task, follow);
  const read = () => ({
    source: sources.value,
    region: sides.map(sideOf),
    interval: numberOf(every),
    hold: numberOf(steady),
    dead_band: numberOf(band),
    follow: following.read(),
    when_unsure: unsure.value,
    align: moved.value === "true",
  });
  const saveChanges = watch && watchSaver(watch);
  let sent;
  const untouched = { ...read(), region: watchNamed(watch)?.region_now ?? WHOLE };

  async function create() {
    const wanted = checkedName(name.value);
    const definition = { task, ...read() };
    await refresh();
    // One that this form has sent is its own, though the reply may have been lost.
    if (watchNamed(wanted) && wanted !== sent)
      throw new Refusal("bad_name", `There is a watch ${wanted} already.`);
    sent = wanted;
    await put(watchPath(wanted), definition);
    await refresh();
    toast(`Saved the watch ${wanted}.`);
    return wanted;
  }

  async function update() {
    await saveChanges(changedKeys(read(), untouched));
    return watch;
  }

  const save = () => (watch ? update() : create());

  async function erase(close) {
    const { events } = await get(`${watchPath(watch)}/history`, { limit: 1 }, 30);
    const consequence =
      "Its history is erased for good. An undo brings back the watch and its frames for review.";
    if (events.length && !(await confirmed(`Delete ${watch}?`, consequence, "Delete"))) return;
    close();
    await change(
      task,
      (options) => remove(watchPath(watch), options),
      () => ({
        also: "Its examples stay.",
        lasting: true,
      }),
    );
  }

  const more = [
    field(FIELD_NAMES.when_unsure, unsure),
    field(FIELD_NAMES.align, moved),
    isNumberTask(task) &&
      !parts &&
      field(FIELD_NAMES.dead_band, band, "If empty, 1 to 2% of the scale."),
    !parts &&
      h(
        "fieldset",
        h("legend", "Region, in percent"),
        h(
          ".fields.four",
          sides.map((input, place) => field(SIDES[place], input)),
        ),
      ),
  ];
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
        h("details", h("summary", "More settings"), h(".stack", more)),
        !parts && following.element,
      ],
      [
        h("button.button.primary", "Save watch"),
        watch && button("Rename", () => renameWatch(watch).then((name) => name && close(name))),
        watch &&
          button("Delete watch", () => erase(close), {
            drawing: "trash",
            look: ".danger",
          }),
      ],
    ),
  );
}
