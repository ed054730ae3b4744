// The fields of a meter and of a count. Each gives `{element, read()}`, which is a watch's `reading`.

import { tidyLabel } from "../app/labels.js";
import { field, numberInput, numberOf, select, textInput } from "../ui/controls.js";
import { h } from "../ui/dom.js";

const COURSES = [
  ["", "Goes up and down"],
  ["rising", "Only rises"],
  ["gas", "Only rises, and is gas"],
];

export function meterFields({ decimals = 0, unit, rising, max_per_hour: most, device_class: of }) {
  const places = numberInput({ step: 1, min: -3, max: 9, required: true, value: decimals });
  const units = textInput({ value: unit, maxlength: 16, placeholder: "m³, L or kWh" });
  const course = select(COURSES, of === "gas" ? "gas" : rising ? "rising" : "");
  const fastest = numberInput({ min: 0, value: most });
  const limit = field("Most per hour", fastest, "A faster rise is held back.");
  (course.onchange = () => (limit.hidden = !course.value))();
  const element = h(
    ".stack",
    h(
      ".fields",
      field("Decimals", places, "How many boxes come after the point."),
      field("Unit", units),
    ),
    field(
      "The value",
      course,
      "Choose “Only rises” once it reads well: a rise is never taken back.",
    ),
    limit,
  );
  const read = () => ({
    kind: "digits",
    decimals: Number(places.value),
    unit: units.value,
    rising: Boolean(course.value),
    max_per_hour: course.value ? numberOf(fastest) : null,
    device_class: course.value === "gas" ? "gas" : null,
  });
  return { element, read };
}

/** A new one also has `labels()`, for its task. */
export function countFields({ label = "free" }, isNew) {
  const [counted, other] = [textInput({ value: label }), textInput({ value: "taken" })];
  const element = h(
    ".fields",
    field("Label to count", counted),
    isNew && field("Other label", other),
  );
  const read = () => ({ kind: "count", label: tidyLabel(counted.value) });
  return { element, read, labels: () => [counted, other].map(({ value }) => tidyLabel(value)) };
}
