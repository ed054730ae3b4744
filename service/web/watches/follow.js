// The part of a watch's form that lets another sensor label its frames.

import { Refusal } from "../app/api.js";
import { labelsOf } from "../app/labels.js";
import { isNumberTask } from "../app/state.js";
import {
  button,
  field,
  iconButton,
  numberInput,
  numberOf,
  select,
  textInput,
} from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { pickLabel } from "../ui/label-picker.js";
import { quoted } from "../ui/wording.js";

const MODES = [
  ["state", "A state, such as open"],
  ["event", "An event, such as a pass"],
];
// No label can have a line break.
const ANOTHER = "\n";

/** `read()` gives the watch's `follow`, which is null while there is no topic. */
export function followFields(task, follow) {
  const topic = textInput({ value: follow?.topic, placeholder: "zigbee2mqtt/door" });
  const place = textInput({ value: follow?.field, placeholder: "contact" });
  const named = Object.entries(follow?.labels ?? {});
  // A number is its own label.
  const pairs =
    isNumberTask(task) && !named.length
      ? {
          element: h("p.small.muted", "Each message is a number on the task's scale."),
          read: () => ({}),
        }
      : pairList(task, follow ? named : [[], []]);
  const mode = select(MODES, follow?.mode);
  const [delay, age] = [follow?.delay, follow?.max_age].map((value) =>
    numberInput({ min: 0, value }),
  );
  const element = h(
    "details",
    { open: Boolean(follow) },
    h("summary", "Learn from another sensor"),
    h(
      ".stack",
      h("p.small.muted", "What the sensor says becomes the label of what the camera sees."),
      h(".fields", field("MQTT topic", topic), field("JSON field, if any", place)),
      pairs.element,
      field("A message is", mode),
      h(
        ".fields",
        field("Delay (s)", delay, "How long a state takes to settle, or how late an event is."),
        field("Valid for (s)", age, "How long a state holds with no new message."),
      ),
    ),
  );

  function read() {
    if (!topic.value.trim()) return null;
    return {
      topic: topic.value.trim(),
      field: place.value.trim(),
      labels: pairs.read(),
      mode: mode.value,
      delay: numberOf(delay),
      max_age: numberOf(age),
    };
  }
  return { element, read };
}

/** Rows of a message and the label that it stands for. */
function pairList(task, pairs) {
  const list = h(".stack.tight", pairs.map(row));

  function row([message = "", label = ""]) {
    const typed = textInput({ "aria-label": "Message", placeholder: "ON", value: message });
    const element = h(
      ".pair",
      typed,
      labelSelect(task, label),
      iconButton("close", "Remove this message", () => element.remove()),
    );
    return element;
  }

  function read() {
    const labels = new Map();
    for (const pair of list.children) {
      const [message, label] = ["input", "select"].map((tag) =>
        pair.querySelector(tag).value.trim(),
      );
      if (message && !label)
        throw new Refusal("bad_label", `Choose what ${quoted(message)} means.`);
      if (label && labels.has(message))
        throw new Refusal("bad_request", `The message ${quoted(message)} is there twice.`);
      if (label) labels.set(message, label);
    }
    if (!labels.size)
      throw new Refusal("bad_request", "Type a message of the sensor's, and choose what it means.");
    return Object.fromEntries(labels);
  }

  const add = button("Add a message", () => list.append(row([])), {
    drawing: "plus",
    look: ".quiet",
  });
  const element = h(
    "fieldset.stack.tight",
    h("legend", "Messages and labels"),
    list,
    h(".row", add),
  );
  return { element, read };
}

function labelSelect(task, chosen) {
  const known = new Set([...labelsOf(task).map(({ label }) => label), chosen].filter(Boolean));
  const element = select([["", "means…"], ...known, [ANOTHER, "A new label…"]], chosen);
  element.setAttribute("aria-label", "Its label");
  element.addEventListener("change", async () => {
    if (element.value === ANOTHER) {
      const label = (await pickLabel(task, "This message means")) ?? chosen;
      if (label && !known.has(label))
        element.lastChild.before(h("option", { value: label }, label));
      known.add(label);
      element.value = label;
    }
    chosen = element.value;
  });
  return element;
}
