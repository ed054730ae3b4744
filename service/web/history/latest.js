// The latest events of all watches, for the first page.

import { get } from "../app/api.js";
import { poll } from "../app/poll.js";
import { h, keyedList, redraw } from "../ui/dom.js";
import { moment } from "../ui/wording.js";
import { eventPicture, historyLink, stateMark } from "./event.js";

const SHOWN = 6;
const FETCHED = 60;
const CHECK_SECONDS = 5;

export function latestEvents(signal) {
  const list = h("ul.latest");
  const element = h("section.stack", { hidden: true }, h("h2.section", "Latest events"), list);
  const show = keyedList(list, ({ id }) => id, tile);
  async function load() {
    const { events } = await get("v1/history", { limit: FETCHED }, 30);
    element.hidden = !events.length;
    show(events.filter(isWorthShowing).slice(0, SHOWN));
  }
  poll(load, CHECK_SECONDS, signal);
  return element;
}

// A running meter makes many changes without a picture, of which its newest is enough.
function isWorthShowing(event, _, events) {
  const newest = events.find(({ watch }) => watch === event.watch);
  return event.picture || event.cause !== "change" || event === newest;
}

function tile() {
  const element = h("li");
  const draw = (event) =>
    h(
      "a.card",
      { href: historyLink(event.watch) },
      h(".event-picture", eventPicture(event)),
      h(".words", stateMark(event), h("p.small.muted", event.watch, h("br"), moment(event.time))),
    );
  return { element, update: (event) => redraw(element, event, draw) };
}
