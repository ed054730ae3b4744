// The card that shows an input's picture and says how old it is; or else why there is none.

import { sourceNamed, state } from "../app/state.js";
import { editCamera } from "../cameras/form.js";
import { button } from "../ui/controls.js";
import { fill, h, setText } from "../ui/dom.js";
import { nothingYet } from "../ui/marks.js";
import { duration, FRESH_SECONDS, prose } from "../ui/wording.js";

/** `overlays` lie on the picture, and `cover` is for what stands in its place. */
export function screen(...overlays) {
  const [medium, age, cover] = [h("div"), h("p.badge.unsure.age"), h(".cover")];
  const frame = h(".frame", medium, overlays, age);
  const element = h(
    "section.card.stage",
    { "aria-label": "Live view" },
    h(".screen", frame, cover),
  );

  /** Returns whether a picture can be seen. */
  function show(input, hasPicture) {
    if (medium.firstChild !== (input?.element ?? null)) fill(medium, input?.element);
    const { naturalWidth, naturalHeight, videoWidth, videoHeight, complete } = input?.element ?? {};
    const shape = (naturalWidth ?? videoWidth) / (naturalHeight ?? videoHeight);
    if (shape) frame.style.setProperty("--shape", shape);
    const visible = Boolean(hasPicture && (shape || complete === false));
    const [seconds, overdue] =
      visible && input.source ? [input.age(), input.isOverdue()] : [0, false];
    element.classList.toggle("showing", visible);
    element.classList.toggle("overdue", overdue);
    setText(
      age,
      overdue || seconds > FRESH_SECONDS ? `This picture is ${duration(seconds)} old` : "",
    );
    return visible;
  }
  return { element, cover, show };
}

export function noPicture(problem, source, retry) {
  const edit = () => editCamera(sourceNamed(source)).then(retry);
  const ways = [
    button("Try again", () => retry()),
    state.sourcesEditable && sourceNamed(source)?.settings && button("Edit camera", edit),
  ];
  return h(
    ".troubled",
    { role: "alert" },
    nothingYet("warning", "No picture", prose(problem.message), ...ways),
  );
}
