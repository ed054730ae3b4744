// The form for a number task's scale.

import { Refusal } from "../app/api.js";
import { setOptions } from "../app/changes.js";
import { follow } from "../app/state.js";
import { button, field, form, numberInput, numberOf, select, textInput } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h, setText } from "../ui/dom.js";
import { rangeWords, scaleOf, withUnit } from "./values.js";

const SHAPES = {
  plain: { name: "A level, a count or the like" },
  gauge: { name: "A needle between two ends", needle: true },
  dial: { name: "A needle that goes all the way round", needle: true, wraps: true },
  wheel: { name: "A digit on a wheel", wraps: true },
};
const DIRECTIONS = [
  ["1", "Clockwise"],
  ["-1", "Anticlockwise"],
];

const shapeOf = ({ degrees, wraps }) =>
  degrees ? (wraps ? "dial" : "gauge") : wraps ? "wheel" : "plain";

function scaleWords(task) {
  const { min, max, degrees, wraps, unit } = scaleOf(task);
  if (min == null && max == null) return `Any value${unit ? `, in ${unit}` : ""}.`;
  if (max == null) return `From ${withUnit(task, min)}.`;
  if (min == null) return `Up to ${withUnit(task, max)}.`;
  const turn = degrees && `${Math.abs(degrees)}° ${degrees > 0 ? "clockwise" : "anticlockwise"}`;
  return `${[rangeWords(task, min, max), turn, wraps && "and round again"].filter(Boolean).join(", ")}.`;
}

/** The scale in words, and the button that changes it. */
export function scaleRow(task, signal) {
  const words = h("p.small.muted");
  follow(() => setText(words, `Scale: ${scaleWords(task)}`), signal);
  return h(
    ".row.apart.joined",
    words,
    button("Set the scale", () => editScale(task)),
  );
}

function editScale(task) {
  const scale = scaleOf(task);
  const names = Object.entries(SHAPES).map(([key, { name }]) => [key, name]);
  const shape = select(names, shapeOf(scale));
  const [min, max] = [scale.min, scale.max].map((value) => numberInput({ value }));
  const unit = textInput({ value: scale.unit, maxlength: 16, placeholder: "bar" });
  const sweep = numberInput({
    min: 10,
    max: 360,
    required: true,
    value: Math.abs(scale.degrees ?? 270),
  });
  const direction = select(DIRECTIONS, scale.degrees < 0 ? "-1" : "1");
  const [sweepField, directionField] = [
    field("Its sweep (°)", sweep),
    field("It rises", direction),
  ];
  const hint = h("p.small.muted");

  function adapt() {
    const { needle, wraps } = SHAPES[shape.value];
    if (wraps && !min.value && !max.value) [min.value, max.value] = [0, 10];
    min.required = max.required = Boolean(needle || wraps);
    sweep.disabled = sweepField.hidden = !needle || Boolean(wraps);
    directionField.hidden = !needle;
    const hints = [
      wraps && "The highest value is the one that is the lowest again, such as 10.",
      needle && !wraps && "The sweep is the angle from the lowest mark to the highest.",
      needle && "Draw the region around the dial, with the needle's pivot near its middle.",
    ];
    setText(hint, hints.filter(Boolean).join(" ") || "Each of these can be left empty.");
  }

  function read() {
    const { needle, wraps = false } = SHAPES[shape.value];
    const [low, high] = [min, max].map(numberOf);
    if (low !== null && high !== null && low >= high)
      throw new Refusal("bad_request", "The lowest value must be less than the highest.");
    const degrees = needle ? Number(direction.value) * (wraps ? 360 : Number(sweep.value)) : null;
    return { min: low, max: high, wraps, degrees, unit: unit.value.trim() || null };
  }

  async function save(close) {
    await setOptions(task, { scale: read() });
    close();
  }

  shape.addEventListener("change", adapt);
  adapt();
  return dialog("Scale", (close) =>
    form(
      () => save(close),
      [
        field("What is read", shape),
        h(".fields.three", field("Lowest", min), field("Highest", max), field("Unit", unit)),
        h(".fields", sweepField, directionField),
        hint,
      ],
      [h("button.button.primary", "Save"), button("Cancel", () => close())],
    ),
  );
}
