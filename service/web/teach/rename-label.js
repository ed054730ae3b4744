// Giving a label another name, or joining it to another.

import { patch } from "../app/api.js";
import { change } from "../app/changes.js";
import { labelsOf, labelsPath, sameLabel, tidyLabel } from "../app/labels.js";
import { field, form, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { quoted } from "../ui/wording.js";

export function renameLabel(task, label) {
  const typed = textInput({ required: true, autofocus: true, value: label });
  async function rename(close) {
    const to = tidyLabel(typed.value);
    if (to === label) return close();
    const other = labelsOf(task).find((one) => one.label !== label && sameLabel(one.label, to));
    const merge = Boolean(other);
    const joining = `The examples of ${quoted(label)} go to ${quoted(other?.label)}, which is there already.`;
    if (merge && !(await confirmed("Join the two labels?", joining, "Join"))) return;
    await change(task, (options) => patch(labelsPath(task), { label, to, merge }, options));
    close();
  }
  return dialog(`Rename ${quoted(label)}`, (close) =>
    form(
      () => rename(close),
      [h(".row.joined", field("New name", typed), h("button.button.primary", "Rename"))],
    ),
  );
}
