// Teaching a number: its answer in words, the scale with what was taught, and the field for a value.

import { change, knownWords } from "../app/changes.js";
import { pickFiles, withPath } from "../files/picking.js";
import { teachFiles } from "../files/teaching.js";
import { field, form, iconButton } from "../ui/controls.js";
import { h, redraw } from "../ui/dom.js";
import { counted } from "../ui/wording.js";
import { scaleRow } from "./scale.js";
import {
  checkedValue,
  endsOf,
  roughly,
  scaleOf,
  taughtValues,
  valueInput,
  withUnit,
} from "./values.js";

const FEWEST = 3;
// More marks than this would not be told apart.
const PLACES = 200;

export function numberJudgement({ task, label, tolerance, verdict }, status) {
  if (verdict === "unknown")
    return {
      verdict,
      title: "Something new",
      text: "This is unlike every example. If you can read it, teach its value.",
    };
  const within = `Give or take ${roughly(task, tolerance)}.`;
  const text =
    status.examples < FEWEST
      ? "A first guess. Teach three values or more, far apart."
      : verdict === "sure"
        ? within
        : `${within} Teach this picture's value to settle it.`;
  return { verdict, title: withUnit(task, label), text };
}

export const firstValues = (task) =>
  Object.keys(scaleOf(task)).length
    ? {
        step: 2,
        title: "Teach a few values",
        text: "Show it a picture, type what it reads, and press Teach. Pick values far apart.",
      }
    : {
        step: 1,
        title: "Set the scale",
        text: "For a needle, three pictures then teach the whole dial. For a level, you can skip this.",
      };

export function valueRows(live) {
  const { task } = live;
  const typed = valueInput(task, { enterkeyhint: "send" });

  async function addFiles(label) {
    const files = await pickFiles({ accept: "image/*,.csv,.tsv", multiple: true });
    if (files.length) teachFiles(task, files.map(withPath), { label, region: live.region });
  }

  async function teach() {
    const label = checkedValue(task, typed.value);
    if (live.choice) {
      const known = (receipt) => ({ also: knownWords(receipt?.status === "duplicate" ? 1 : 0) });
      await change(task, (options) => live.teach(label, undefined, options), known);
    } else await addFiles(label);
    // A value that stayed would be taught for the next picture by one more tap.
    if (typed.value.trim() === label) typed.value = "";
  }

  const upload = iconButton("upload", "Add pictures, or pictures and their CSV", () => addFiles());
  return [
    ruler(live),
    form(
      teach,
      h(".row.joined", field("It reads", typed), upload, h("button.button.primary", "Teach")),
    ),
    scaleRow(task, live.signal),
  ];
}

/** The scale, with a mark for each taught value, and the answer with its tolerance. */
function ruler(live) {
  const [marks, pointer, ends] = [h("div"), h("div"), h(".row.apart.small.muted")];
  const element = h(".stack.tight", h(".ruler", { "aria-hidden": "true" }, marks, pointer), ends);
  live.follow(() => {
    const [low, high] = endsOf(live.task);
    element.hidden = !(high > low);
    if (element.hidden) return;
    const place = (value) => Math.min(Math.max((value - low) / (high - low), 0), 1);
    const taught = taughtValues(live.task).map((value) => Math.round(PLACES * place(value)));
    redraw(marks, [...new Set(taught)], (all) =>
      all.map((at) => h("i", { "--from": at / PLACES })),
    );
    const { value, tolerance, verdict = "unknown" } = live.answer ?? {};
    const band = verdict !== "unknown" && [place(value - tolerance), place(value + tolerance)];
    redraw(
      pointer,
      [band, verdict],
      () => band && h(`b.${verdict}`, { "--from": band[0], "--to": band[1] }),
    );
    redraw(ends, [low, high, live.status?.examples ?? 0], ([, , count]) =>
      [low, counted(count, "example"), high].map((text) => h("span", `${text}`)),
    );
  });
  return element;
}
