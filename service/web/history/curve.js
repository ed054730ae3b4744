// A watch's number over time.

import { get } from "../app/api.js";
import { poll } from "../app/poll.js";
import { valueWords } from "../readings/links.js";
import { chip } from "../ui/controls.js";
import { fill, h, redraw, svg } from "../ui/dom.js";
import { complain } from "../ui/toast.js";
import { moment } from "../ui/wording.js";
import { historyPath } from "./event.js";

const SPANS = { Hour: 3600, Day: 86_400, Week: 604_800, Month: 2_678_400, Year: 31_622_400 };
const CHECK_SECONDS = 10;
const [WIDTH, HEIGHT] = [1000, 100];

/** `statusNow()` gives the watch's status. */
export function curve(watch, statusNow, signal) {
  const [plot, spans] = [h("div"), h(".chips", { role: "group", "aria-label": "Time shown" })];
  let chosen = "Day";

  async function load(span = chosen) {
    chosen = span;
    const choice = (name) => chip(name, name === chosen, () => load(name).catch(complain));
    redraw(spans, chosen, () => Object.keys(SPANS).map(choice));
    const reply = await get(`${historyPath(watch)}/curve`, { seconds: SPANS[span] }, 60);
    if (span === chosen && statusNow()) fill(plot, draw(reply, statusNow()));
  }

  poll(load, CHECK_SECONDS, signal);
  return h(".card.stack.tight.curve", plot, spans);
}

function draw({ points, time: now }, status) {
  const known = points.filter(({ low }) => low !== null);
  if (!known.length) return h("p.muted", "It has had no value in this time.");
  const least = Math.min(...known.map(({ low }) => low));
  const most = Math.max(...known.map(({ high }) => high));
  const began = points[0].time;
  const x = (time) => ((WIDTH * (time - began)) / (now - began || 1)).toFixed(1);
  const y = (value) =>
    (HEIGHT * (most === least ? 0.5 : (most - value) / (most - least))).toFixed(1);
  // A value lasts until the next, and the line breaks where there was none.
  const steps = points.map(({ time, value, low, high }, place) => {
    if (low === null) return "";
    const start = points[place - 1]?.value == null ? `M${x(time)} ${y(low)}` : `V${y(low)}`;
    const onward = value === null ? "" : `V${y(value)}H${x(points[place + 1]?.time ?? now)}`;
    return `${start}V${y(high)}${onward}`;
  });
  const [lowest, highest] = [valueWords(status, least), valueWords(status, most)];
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `The value has been between ${lowest} and ${highest}`,
  };
  return [
    h("p.small.muted", highest),
    svg(attributes, steps.join("")),
    most > least && h("p.small.muted", lowest),
    h(".row.apart.small.muted", h("span", moment(began)), h("span", "Now")),
  ];
}
