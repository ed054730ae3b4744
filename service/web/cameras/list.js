// The device's cameras, and the way to add one.

import { follow, state } from "../app/state.js";
import { button, iconButton } from "../ui/controls.js";
import { h, redraw } from "../ui/dom.js";
import { prose } from "../ui/wording.js";
import { editCamera } from "./form.js";

export function cameraList(signal) {
  const element = h("section.card.stack", { "aria-label": "Cameras" });
  follow(() => redraw(element, [state.sources, state.sourcesEditable], content), signal);
  return element;
}

const content = ([sources, editable]) => [
  h(
    ".row.apart",
    h("h2", "Cameras"),
    editable && button("Add a camera", () => editCamera(), { drawing: "plus" }),
  ),
  sources.length
    ? h(
        "ul.stack.tight",
        sources.map((status) => row(status, editable)),
      )
    : h("p.muted", "None yet. With one, the device keeps looking when this page is closed."),
  !editable && h("p.small.muted", "On this device, cameras are changed in the settings file."),
];

function row(status, editable) {
  const { source, settings, online, problem } = status;
  const badge = online
    ? h("span.badge.sure", "Online")
    : h(problem ? "span.badge.bad" : "span.badge", problem ? "Offline" : "Idle");
  return h(
    "li",
    h(
      ".row.apart.joined",
      h(
        "div",
        h("p.row", h("strong", source), badge),
        h("p.small.muted", settings?.url ?? "From the settings file"),
      ),
      editable &&
        settings &&
        iconButton("edit", `Edit the camera ${source}`, () => editCamera(status)),
    ),
    problem && h("p.small.muted", prose(problem)),
  );
}
