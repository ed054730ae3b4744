// A number task's values: in words, and as they are typed.

import { Refusal } from "../app/api.js";
import { state } from "../app/state.js";
import { textInput } from "../ui/controls.js";

export const scaleOf = (task) => state.tasks.get(task)?.scale ?? {};

export const withUnit = (task, value) => [`${value}`, scaleOf(task).unit].filter(Boolean).join(" ");

/** For an error or a tolerance, of which two digits are enough. */
export const roughly = (task, value) => withUnit(task, Number(value.toPrecision(2)));

export const taughtValues = (task) =>
  Object.keys(state.tasks.get(task)?.labels ?? {})
    .map(Number)
    .sort((a, b) => a - b);

/** The scale's ends, or else those of what was taught. */
export function endsOf(task) {
  const [{ min, max }, values] = [scaleOf(task), taughtValues(task)];
  return [min ?? values[0], max ?? values.at(-1)];
}

export const rangeWords = (task, low, high) =>
  withUnit(task, low === high ? low : `${low} to ${high}`);

/** A phone's keypad for decimals has no minus sign. */
export const valueInput = (task, attributes) =>
  textInput({ inputmode: (scaleOf(task).min ?? -1) >= 0 && "decimal", ...attributes });

/** The device reads it. This only catches a slip before a dialog closes. */
export function checkedValue(task, text) {
  if (!/\p{Nd}/u.test(text)) throw new Refusal("bad_label", "Type a number, such as 12.5.");
  const [{ min, max }, value] = [scaleOf(task), Number(text)];
  if (value < (min ?? -Infinity))
    throw new Refusal("bad_label", `${value} is off the scale, which begins at ${min}.`);
  if (value > (max ?? Infinity))
    throw new Refusal("bad_label", `${value} is off the scale, which ends at ${max}.`);
  return text.trim();
}
