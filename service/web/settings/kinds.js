// What a task answers with: the question for a new one, and the change for one that exists.

import { setOptions } from "../app/changes.js";
import { state } from "../app/state.js";
import { form } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";

const KINDS = {
  label: ["A label", "One of a few answers, such as open or closed."],
  number: ["A number", "What a gauge, a tank or a meter reads."],
  flaw: ["A flaw", "Whether a part is unlike the good ones, and where."],
};

export function kindChoice(chosen = "label") {
  const hint = h("p.small.muted", KINDS[chosen][1]);
  const choices = Object.entries(KINDS).map(([value, [name]]) =>
    h("label", h("input", { type: "radio", name: "kind", value, checked: value === chosen }), name),
  );
  const read = () => element.querySelector(":checked").value;
  const element = h(
    "fieldset.stack.tight",
    { onchange: () => setText(hint, KINDS[read()][1]) },
    h("legend", "Is the answer a label, a number or a flaw?"),
    h(".kinds", choices),
    hint,
  );
  return { element, read };
}

export function kindForm(task) {
  const { element, read } = kindChoice(state.tasks.get(task).kind);
  const note = h("p.small.muted", "Its examples stay, so all their labels must suit.");
  return form(
    () => setOptions(task, { kind: read() }),
    [element, h(".row.apart.joined", note, h("button.button", "Change kind"))],
  );
}
