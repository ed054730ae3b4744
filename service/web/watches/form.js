// Making, changing and deleting a watch.

import { get, put, Refusal, remove, watchPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { FIELD_NAMES } from "../app/messages.js";
import { isNumberTask, refresh, state } from "../app/state.js";
import { WHOLE } from "../teach/region.js";
import { button, field, form, select, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { asName, quoted } from "../ui/wording.js";
import { renameWatch } from "./actions.js";
import { followFields, numberOf, secondsInput } from "./follow.js";

const USUAL_INTERVAL = 2;
const SHORTEST_INTERVAL = 0.01;
const WHEN_UNSURE = [
  ["guess", "Guess"],
  ["keep", "Keep state"],
];
const WHEN_MOVED = [
  ["true", "Follow"],
  ["false", "Stay put"],
];
const SIDES = ["Left", "Top", "Right", "Bottom"];

const isTaken = (name) => state.watches.some(({ watch }) => watch === name);

function freeName(task) {
  let name = task;
  for (let count = 2; isTaken(name); count++) name = `${task.slice(0, 60)}-${count}`;
  return name;
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Change these keys alone, of the watch as it is now. `check(latest)` may refuse. */
export async function changeWatch(watch, changes, check = () => {}, options = {}) {
  const latest = await get(watchPath(watch), {}, 30);
  check(latest);
  await put(watchPath(watch), { ...latest, ...changes }, options);
  await refresh();
}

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
  const name = textInput({ value: freeName(task), required: true, autofocus: true });
  const sources = select([...new Set([source, ...state.sources.map((one) => one.source)])], source);
  const [every, steady] = [secondsInput(interval, SHORTEST_INTERVAL), secondsInput(hold)];
  // Unrounded, since any change of region resets the watch's state.
  const sides = (region ?? WHOLE).map((side) =>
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
  const [unsure, moved] = [select(WHEN_UNSURE, whenUnsure), select(WHEN_MOVED, `${align}`)];
  const band = secondsInput(deadBand);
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
  let seen = state.watches.find((other) => other.watch === watch);
  let sent;
  const untouched = { ...read(), region: seen?.region_now ?? WHOLE };

  async function create() {
    const wanted = asName(name.value);
    if (!wanted) throw new Refusal("bad_name", "A name needs a letter from a to z, or a digit.");
    const definition = { task, ...read() };
    await refresh();
    // One that this form has sent is its own, though the reply may have been lost.
    if (isTaken(wanted) && wanted !== sent)
      throw new Refusal("bad_name", `There is a watch ${wanted} already.`);
    sent = wanted;
    await put(watchPath(wanted), definition);
    await refresh();
    toast(`Saved the watch ${wanted}.`);
    return wanted;
  }

  async function update() {
    const changes = Object.entries(read()).filter(([key, value]) => !isSame(value, untouched[key]));
    function check(latest) {
      const clashes = changes.filter(
        ([key, value]) => ![seen[key], value].some((one) => isSame(one, latest[key])),
      );
      seen = latest;
      if (!clashes.length) return;
      const names = clashes.map(([key]) => quoted(FIELD_NAMES[key] ?? key)).join(" and ");
      throw new Refusal(
        "changed",
        `${names} changed elsewhere while this was open. Save again to use yours.`,
      );
    }
    await change(task, (options) =>
      changeWatch(watch, Object.fromEntries(changes), check, options),
    );
    return watch;
  }

  const save = () => (watch ? update() : create());

  async function erase() {
    const { events } = await get(`${watchPath(watch)}/history`, { limit: 1 }, 30);
    const consequence =
      "Its history is erased for good. An undo brings back the watch and its frames for review.";
    if (events.length && !(await confirmed(`Delete ${watch}?`, consequence, "Delete"))) return;
    await change(
      task,
      (options) => remove(watchPath(watch), options),
      () => ({
        also: "Its examples stay.",
        lasting: true,
      }),
    );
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
        h(".fields", field("When unsure", unsure), field("After a knock", moved)),
        isNumberTask(task) &&
          !parts &&
          field(
            "Dead band",
            band,
            "A smaller move changes nothing. If empty, 1 to 2% of the scale.",
          ),
        !parts && [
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
      ],
      [
        h("button.button.primary", "Save watch"),
        watch && button("Rename", async () => (await renameWatch(watch)) && close()),
        watch &&
          button("Delete watch", () => erase().finally(close), {
            drawing: "trash",
            look: ".danger",
          }),
      ],
    ),
  );
}
