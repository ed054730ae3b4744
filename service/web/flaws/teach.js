// A flaw task on the Teach tab: its heat map on the picture, and its answer in words.

import { placeBox } from "../teach/region.js";
import { fill, h } from "../ui/dom.js";
import { counted, number } from "../ui/wording.js";

// Scores, and the colour at each: clear while they are usual, amber near the limit, red beyond.
const STOPS = [
  [0.85, [255, 200, 0, 0]],
  [1, [255, 170, 0, 70]],
  [1.4, [255, 30, 30, 100]],
];
const FEWEST_TO_BE_SURE = 8;

function colourAt(score) {
  const next = STOPS.findIndex(([from]) => from > score);
  if (next <= 0) return STOPS.at(next)[1];
  const [[low, below], [high, above]] = STOPS.slice(next - 1);
  return below.map((value, at) => value + ((above[at] - value) * (score - low)) / (high - low));
}

export function heatMap(live) {
  const [canvas, boxes] = [h("canvas"), h("div")];
  const heat = h(".heat", canvas);
  const element = h(".flaws", { "aria-hidden": "true" }, heat, boxes);
  let shown;
  live.follow(() => {
    const { answer } = live;
    // While a region is being tried, the last answer is of another.
    element.hidden = !answer?.heat || `${live.judgedRegion}` !== `${live.region}`;
    if (element.hidden || shown === answer) return;
    shown = answer;
    placeBox(heat, live.region);
    canvas.width = canvas.height = answer.heat.length;
    const values = Uint8ClampedArray.from(answer.heat.flat().flatMap(colourAt));
    canvas.getContext("2d").putImageData(new ImageData(values, canvas.width), 0, 0);
    fill(boxes, answer.flaw.boxes.map(outline));
  });
  return element;
}

function outline(box) {
  const element = h(".flaw");
  placeBox(element, box);
  return element;
}

export function flawJudgement({ label, verdict, flaw }, status) {
  const lacking = FEWEST_TO_BE_SURE - (status?.model.settings?.flaw?.parts ?? 0);
  const score = `Score ${number(flaw.score, 2)}, and the limit is 1.`;
  const advice =
    lacking > 0
      ? `Teach at least ${counted(lacking, "more good part")}.`
      : verdict === "unsure"
        ? "Teach it, if it is good."
        : label === "flawed"
          ? "If it is good after all, teach it."
          : "";
  return { verdict, title: label, text: `${score} ${advice}` };
}

export const FIRST_PARTS = {
  title: "Teach about 20 good parts",
  text: "Put each in place and press Teach beside “good”. Flawed parts are not needed.",
};
