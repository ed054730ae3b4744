// Making a watch that reads a meter or counts, and changing its parts.

import { post, put, Refusal, taskPath, watchPath } from "../app/api.js";
import { labelsPath, tidyLabel } from "../app/labels.js";
import { refresh, state } from "../app/state.js";
import { field, form, select, textInput } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { asName } from "../ui/wording.js";
import { numberOf } from "../watches/follow.js";
import { changeWatch } from "../watches/form.js";
import { partsEditor } from "./drawing.js";
import { readingLink } from "./links.js";
import { livePicture } from "./picture.js";

const KINDS = [
  ["digits", "A meter"],
  ["count", "A count"],
];
const COURSES = [
  ["", "Goes up and down"],
  ["rising", "Only rises"],
  ["gas", "Only rises, and is gas"],
];
const DIGIT = { min: 0, max: 10, wraps: true };
const PACE = { interval: 10, hold: 2 };

const numberInput = (attributes) => h("input", { type: "number", ...attributes });

function meterFields({ decimals = 0, unit, rising, max_per_hour: most, device_class: of }) {
  const places = numberInput({ min: -3, max: 9, required: true, value: decimals });
  const units = textInput({ value: unit, maxlength: 16, placeholder: "m³, L or kWh" });
  const course = select(COURSES, of === "gas" ? "gas" : rising ? "rising" : "");
  const fastest = numberInput({ min: 0, step: "any", value: most });
  const limit = field("Most per hour", fastest, "A faster rise is held back.");
  (course.onchange = () => (limit.hidden = !course.value))();
  const element = h(
    ".stack",
    h(".fields", field("Decimals", places, "The parts after the point."), field("Unit", units)),
    field(
      "The value",
      course,
      "Choose “Only rises” once it reads well: a rise is never taken back.",
    ),
    limit,
  );
  const read = () => ({
    decimals: Number(places.value),
    unit: units.value,
    rising: Boolean(course.value),
    max_per_hour: course.value ? numberOf(fastest) : null,
    device_class: course.value === "gas" ? "gas" : null,
  });
  return { element, read };
}

function countFields({ label = "free" }, isNew) {
  const [counted, other] = [textInput({ value: label }), textInput({ value: "taken" })];
  const element = h(
    ".fields",
    field("Label to count", counted),
    isNew && field("Other label", other),
  );
  const read = () => ({ label: tidyLabel(counted.value) });
  return { element, read, labels: () => [counted, other].map(({ value }) => tidyLabel(value)) };
}

function freeTask(stem, besides) {
  let name = stem;
  for (let count = 2; state.tasks.has(name) || besides.has(name); count++)
    name = `${stem.slice(0, 60)}-${count}`;
  return name;
}

/** Without `status`, a new watch is made. */
export function readingForm(status, signal) {
  const { parts = [], reading = {} } = status ?? {};
  const name = textInput({ required: true, placeholder: "water" });
  const kind = select(KINDS, reading.kind ?? "digits");
  const sources = select(
    state.sources.map(({ source }) => source),
    status?.source,
  );
  const fields = { digits: meterFields(reading), count: countFields(reading, !status) };
  const editor = partsEditor(parts, () => kind.value === "digits");
  const [stage, own] = [h(".stack"), h("div")];
  let viewing;
  // What this form has sent is its own, though the reply may have been lost.
  const [sent, named] = [new Set(), new Map()];

  function showSource() {
    viewing?.abort();
    viewing = new AbortController();
    const picture = livePicture(status?.source ?? sources.value, editor.overlay, viewing.signal);
    picture.element.append(editor.tools);
    fill(stage, picture.element);
  }

  function showKind() {
    fill(own, fields[kind.value].element);
    editor.draw();
  }

  async function save() {
    const watch = status?.watch ?? asName(name.value);
    if (!watch) throw new Refusal("bad_name", "A name needs a letter from a to z, or a digit.");
    const drawn = editor.read();
    if (!drawn.length) throw new Refusal("bad_region", "Draw the parts on the picture first.");
    const changes = { reading: { kind: kind.value, ...fields[kind.value].read() } };
    const labels = !status && kind.value === "count" ? fields.count.labels() : [];
    await refresh();
    if (!status && !sent.has(watch) && state.watches.some((other) => other.watch === watch))
      throw new Refusal("bad_name", `There is a watch ${watch} already.`);

    // Wheels look alike and share a task. Each dial has a face of its own.
    const made = new Map();
    const newTask = (stem, degrees) => {
      const task = named.get(stem) ?? freeTask(stem, made);
      named.set(stem, task);
      const scale = { ...DIGIT, ...(degrees && { degrees }) };
      made.set(task, kind.value === "digits" ? { kind: "number", scale } : {});
      return task;
    };
    const isDial = (task) => Boolean(state.tasks.get(task)?.scale?.degrees);
    let shared = status && !isDial(status.task) ? status.task : null;
    changes.parts = drawn.map(({ degrees, ...part }, place) => {
      if (degrees)
        return { ...part, task: newTask(`${watch.slice(0, 52)}-dial-${place}`, degrees) };
      return "task" in part ? part : { ...part, task: (shared ??= newTask(watch)) };
    });
    const task = status?.task ?? shared ?? changes.parts[0].task;
    for (const part of changes.parts) if (part.task === task) part.task = null;
    // The watch first: if that is refused, no task is left behind.
    if (status) await changeWatch(watch, changes);
    else {
      sent.add(watch);
      await put(watchPath(watch), { task, source: sources.value, ...PACE, ...changes });
    }
    for (const [each, options] of made) await put(taskPath(each), options);
    for (const label of labels) await post(labelsPath(task), { label });
    await refresh();
    location.hash = readingLink(watch);
  }

  signal.addEventListener("abort", () => viewing.abort());
  [sources.onchange, kind.onchange] = [showSource, showKind];
  showSource();
  showKind();
  const first = !status && [
    h(".fields", field("Name", name), field("It reads", kind)),
    state.sources.length > 1 && field("Source", sources),
  ];
  const back = h("a.button", { href: status ? readingLink(status.watch) : "#/" }, "Cancel");
  return h(
    ".teach-view.reading-view",
    stage,
    h(".card", form(save, [first, own], [h("button.button.primary", "Save watch"), back])),
  );
}
