// Drawing a reading's parts: a meter's wheels as one row of boxes, and all else one by one.

import { MIDDLE, regionEditor } from "../teach/region.js";
import { button, field, numberInput, select } from "../ui/controls.js";
import { h, redraw } from "../ui/dom.js";
import { counted } from "../ui/wording.js";
import { boxes } from "./picture.js";

const USUAL_WHEELS = 5;
const SHAPES = [
  ["0", "Wheels"],
  ["360", "Dial"],
  ["-360", "Anticlockwise dial"],
];

function split({ region: [left, top, right, bottom], count }) {
  const edge = (place) => Number((left + ((right - left) * place) / count).toFixed(4));
  return Array.from({ length: count }, (_, place) => [edge(place), top, edge(place + 1), bottom]);
}

/** `parts` are a watch's. `read()` gives them as they are drawn now; a new dial has `degrees`. */
export function partsEditor(parts, isMeter) {
  // Each is one drag: `count` boxes side by side.
  const rows = parts.map((part) => ({ region: part.region_now, count: 1, part }));
  let chosen = null;
  // A meter's digits go by their order, so a box that is drawn anew takes the removed one's place.
  let gap = null;
  const shape = select(SHAPES, "0");
  const wheels = numberInput({ step: 1, min: 1, max: 12, value: USUAL_WHEELS });
  const [shapeField, wheelsField] = [field("Next box", shape), field("Wheels in it", wheels)];
  const [hint, actions] = [h("p.small.muted", { role: "status" }), h(".row")];
  const all = () => rows.flatMap((row) => split(row).map((region) => ({ row, region })));
  const outlines = boxes((place) => choose(all()[place].row));
  const editor = regionEditor({ changed, drawn, beneath: outlines.element });
  const wheelCount = () => Math.min(Math.max(Math.round(Number(wheels.value)), 1), 12);
  const isRow = () => isMeter() && shape.value === "0";

  function choose(row) {
    chosen = row;
    editor.show(row?.region ?? null);
    draw();
  }

  function drawn(region) {
    const degrees = isMeter() ? Number(shape.value) : 0;
    const row = { region, count: isRow() ? wheelCount() : 1, degrees, isRow: isRow() };
    rows.splice(gap ?? rows.length, 0, row);
    gap = null;
    // A space's handles would lie over its neighbours, which are drawn next.
    choose(isMeter() ? row : null);
    return row;
  }

  function changed(region) {
    if (region) chosen.region = region;
    else rows.splice((gap = rows.indexOf(chosen ?? rows.at(-1))), 1);
    choose(region && chosen);
  }

  function add() {
    choose(drawn(MIDDLE));
    editor.focus();
  }

  function draw() {
    const found = all();
    shapeField.hidden = !isMeter();
    wheelsField.hidden = !isRow();
    outlines.show(
      found.map(({ region }, place) => ({ region, tag: `${place}`, words: `Part ${place}` })),
    );
    const how = !isMeter()
      ? "Drag a box around each thing to count."
      : "Drag one box around a row of wheels, or a square around a dial. Begin with the highest digit.";
    hint.textContent = `${how} ${found.length ? `${counted(found.length, "part")} so far.` : ""}`;
    redraw(actions, [Boolean(chosen), rows.length > 0], () => [
      button("Add box", add, { drawing: "plus" }),
      rows.length > 0 &&
        button(chosen ? "Remove box" : "Remove last", () => changed(null), { drawing: "close" }),
    ]);
  }

  shape.onchange = draw;
  wheels.oninput = () => {
    if (chosen?.isRow && wheels.value) chosen.count = wheelCount();
    draw();
  };
  draw();

  // One that has not been touched keeps the region that it was drawn with, and so its state.
  const read = () =>
    all().map(({ row: { part, degrees, region: drawnAs }, region }) => {
      if (!part) return { region, degrees };
      const { task, geared } = part;
      return { region: drawnAs === part.region_now ? part.region : region, task, geared };
    });
  const tools = h(".stack.tight", hint, h(".fields", shapeField, wheelsField), actions);
  return { overlay: editor.element, tools, read, draw };
}
