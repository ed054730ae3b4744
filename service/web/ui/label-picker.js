import { checkedLabel, labelsOf } from "../app/labels.js";
import { isNumberTask } from "../app/state.js";
import { checkedValue, valueInput } from "../numbers/values.js";
import { button, field, form, textInput } from "./controls.js";
import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { labelMark } from "./marks.js";

/** Resolves to one of the task's labels or a new one; or to undefined. */
export function pickLabel(task, title) {
  if (isNumberTask(task)) return pickValue(task, title);
  return dialog(title, (close) => {
    const known = labelsOf(task).map(({ label }, place) =>
      button(labelMark(task, label), () => close(label), { autofocus: place === 0 }),
    );
    const typed = textInput({ required: true, autofocus: !known.length });
    return [
      known.length > 0 && h(".row", known),
      form(
        () => close(checkedLabel(task, typed.value)),
        [h(".row.joined", field("New label", typed), h("button.button.primary", "Use"))],
      ),
    ];
  });
}

function pickValue(task, title) {
  const typed = valueInput(task, { required: true, autofocus: true });
  return dialog(title, (close) =>
    form(
      () => close(checkedValue(task, typed.value)),
      h(".row.joined", field("Value", typed), h("button.button.primary", "Use")),
    ),
  );
}
