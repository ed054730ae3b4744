// A source's live picture, with boxes over it.

import { poll } from "../app/poll.js";
import { frames, sourceInput } from "../teach/inputs.js";
import { placeBox } from "../teach/region.js";
import { button } from "../ui/controls.js";
import { h, keyedList, redraw, setText } from "../ui/dom.js";
import { nothingYet, waiting } from "../ui/marks.js";
import { prose } from "../ui/wording.js";

/** While `isFrozen()`, the picture stays. `frame()` is the id of the one on view, if any. */
export function livePicture(source, overlay, signal, isFrozen = () => false) {
  const input = sourceInput(source);
  const [frame, cover] = [h(".frame", input.element, overlay), h(".cover")];
  const element = h(
    "section.card.stage",
    { "aria-label": "Live view" },
    h(".screen", frame, cover),
  );
  let problem = null;

  function draw() {
    const { naturalWidth, naturalHeight } = input.element;
    const visible = Boolean(!problem && input.shown() && naturalWidth);
    if (visible) frame.style.setProperty("--shape", naturalWidth / naturalHeight);
    element.classList.toggle("showing", visible);
    redraw(cover, [visible, problem], () => {
      if (!problem) return !visible && waiting("Waiting for a picture…");
      const again = button("Try again", () => wake());
      return h(
        ".troubled",
        { role: "alert" },
        nothingYet("warning", "No picture", prose(problem), again),
      );
    });
  }

  async function look() {
    if (isFrozen() && input.shown() && !problem) return;
    problem = await input.take().then(
      () => null,
      ({ message }) => message,
    );
    draw();
  }

  const wake = poll(look, input.seconds, signal);
  draw();
  return { element, wake, frame: () => !problem && frames.get(input.shown())?.id };
}

/** `show` takes `{region, tag, words, colour, look}` for each box. A tap calls `tapped(place)`. */
export function boxes(tapped) {
  const element = h(".outlines");
  const showRows = keyedList(
    element,
    ({ place }) => place,
    ({ place }) => {
      const tag = h("bdi");
      const box = h("button.outline.part", { type: "button", onclick: () => tapped(place) }, tag);
      function update({ region, tag: text, words, colour = "var(--accent)", look = "" }) {
        placeBox(box, region);
        box.style.setProperty("--colour", colour);
        box.dataset.look = look;
        box.classList.toggle("at-top", region[1] < 0.1);
        box.title = words;
        box.setAttribute("aria-label", words);
        setText(tag, text);
      }
      return { element: box, update };
    },
  );
  return { element, show: (all) => showRows(all.map((box, place) => ({ ...box, place }))) };
}
