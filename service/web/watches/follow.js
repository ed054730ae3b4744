// The part of a watch's form that lets another sensor label its frames.

import { Refusal } from "../app/api.js";
import { field, select, textInput } from "../parts/controls.js";
import { h } from "../parts/dom.js";

const MODES = [
  ["state", "A state"],
  ["event", "An event"],
];

export const secondsInput = (value) =>
  h("input", { type: "number", inputmode: "decimal", min: 0, step: "any", value });
export const numberOf = (input) => (input.value === "" ? null : Number(input.value));

/** `read()` gives the watch's `follow`, which is null while there is no topic. */
export function followFields(follow) {
  const topic = textInput({ value: follow?.topic, placeholder: "zigbee2mqtt/door" });
  const place = textInput({ value: follow?.field, placeholder: "contact" });
  const lines = Object.entries(follow?.labels ?? {})
    .map((pair) => pair.join(" = "))
    .join("\n");
  const labels = h(
    "textarea",
    { rows: 2, placeholder: "true = closed\nfalse = open", autocapitalize: "none" },
    lines,
  );
  const mode = select(MODES, follow?.mode);
  const [delay, age] = [secondsInput(follow?.delay), secondsInput(follow?.max_age)];
  const element = h(
    "details",
    { open: Boolean(follow) },
    h("summary", "Learn from another sensor"),
    h(
      ".stack",
      h(".fields", field("MQTT topic", topic), field("JSON field, if any", place)),
      field("Payloads and their labels", labels, "One on each line, as payload = label."),
      h(
        ".fields",
        field("A message is", mode),
        field("Delay (s)", delay),
        field("Valid for (s)", age),
      ),
    ),
  );

  function read() {
    if (!topic.value.trim()) return null;
    return {
      topic: topic.value.trim(),
      field: place.value.trim(),
      labels: follow && labels.value === lines ? follow.labels : parsed(labels.value),
      mode: mode.value,
      delay: numberOf(delay),
      max_age: numberOf(age),
    };
  }
  return { element, read };
}

function parsed(text) {
  const pairs = text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      // The spaced form first, so that a payload may hold an equals sign.
      const found = /^(.*?) = (.+)$/.exec(line) ?? /^(.*?)=(.+)$/.exec(line);
      if (!found) throw new Refusal("bad_request", `Write “${line}” as payload = label.`);
      return [found[1].trim(), found[2].trim()];
    });
  return Object.fromEntries(pairs);
}
