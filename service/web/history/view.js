// A watch's page: its timeline, and its events by day, each one tap from being an example.

import { get, remove } from "../app/api.js";
import { poll } from "../app/poll.js";
import { follow, watchNamed } from "../app/state.js";
import { isNumeric, liveLink } from "../readings/links.js";
import { button, chip } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, keyedList, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { nothingYet } from "../ui/marks.js";
import { complain } from "../ui/toast.js";
import { prose } from "../ui/wording.js";
import { pauseButton, renameWatch } from "../watches/actions.js";
import { watchPlace } from "../watches/place.js";
import { curve } from "./curve.js";
import { eventRow, historyPath } from "./event.js";
import { timeline } from "./timeline.js";

const PAGE = 30;
// Past this, earlier events take the place of those that are shown.
const MOST_SHOWN = 600;
const CHECK_SECONDS = 3;
const FILTERS = [
  [null, "All"],
  ["change", "Changes"],
  ["trigger", "Triggers"],
  ["outage", "Outages"],
];

const dayOf = ({ time }) => new Date(1000 * time).toLocaleDateString([], { dateStyle: "full" });

export const historyPlace = (watch) =>
  watch && watchPlace(watch, watchNamed(watch), (signal) => historyView(watch, signal));

/** Each day's events after its heading. A clock that was put back can bring a day twice. */
function withDays(events) {
  const days = [];
  return events.flatMap((event) => {
    const day = dayOf(event);
    if (day === days.at(-1)) return [event];
    return [{ day, key: `${day} ${days.push(day)}` }, event];
  });
}

function historyView(watch, signal) {
  const [actions, strip, filters] = [h(".row.watch-actions"), h(".card.stack.tight"), h(".chips")];
  strip.hidden = true;
  const [list, foot] = [h("ol.events"), h("div")];
  const { reading } = watchNamed(watch);
  const plot = isNumeric(watchNamed(watch)) && curve(watch, () => watchNamed(watch), signal);
  const causes = reading?.rising ? [...FILTERS, ["held", "Held back"]] : FILTERS;
  let asked = { limit: PAGE };
  let page = null;
  let turn = 0;
  const show = keyedList(
    list,
    (item) => item.id ?? item.key,
    (item) => (item.id ? eventRow(item, noteTaught) : h("li.day", h("h3", item.day))),
  );

  /** Only the reply to the latest question counts. */
  async function load(changes) {
    asked = { ...asked, ...changes };
    const mine = ++turn;
    const reply = await get(historyPath(watch), asked, 30);
    if (mine !== turn) return;
    page = reply;
    draw();
  }

  function noteTaught(id, label) {
    page.events = page.events.map((one) => (one.id === id ? { ...one, taught: label } : one));
    turn++;
    draw();
  }

  const earlier = () =>
    load(
      asked.limit < MOST_SHOWN
        ? { limit: asked.limit + PAGE }
        : { limit: PAGE, before: page.events.at(-1).id },
    );

  async function erase() {
    const consequence =
      "Its events and their pictures are erased for good. What you taught from them stays.";
    if (!(await confirmed(`Erase the history of ${watch}?`, consequence, "Erase"))) return;
    await remove(historyPath(watch));
    await load();
  }

  function draw() {
    const status = watchNamed(watch);
    if (!status) return;
    redraw(actions, [status.paused, status.task], () => [
      pauseButton(watch, status.paused),
      h("a.button", { href: liveLink(status) }, icon("camera"), "Live"),
      button("Rename", () => renameWatch(watch), { drawing: "edit" }),
      h("a.button", { href: `${historyPath(watch)}?format=csv` }, icon("download"), "CSV"),
    ]);
    if (!page) return;
    const { events, next, enabled } = page;
    const [cause, before] = [asked.cause ?? null, asked.before];
    // The triggers of a watch that looks by itself leave its state alone.
    const isState = ({ state }) => !status.interval && state !== "unavailable";
    const states = events.filter((event) => event.cause !== "trigger" || isState(event));
    strip.hidden = Boolean(plot || cause || before) || !states.length;
    if (!strip.hidden) redraw(strip, [states, page.time], () => timeline(states, page.time));
    redraw(filters, cause, () =>
      causes.map(([value, name]) =>
        chip(name, value === cause, () =>
          load({ cause: value, limit: PAGE, before: null }).catch(complain),
        ),
      ),
    );
    show(withDays(events));
    redraw(foot, [events.length > 0, Boolean(next), enabled, cause, before], ([any]) => {
      if (!enabled) {
        const how = prose("To keep one, give `history_mb` a size in the settings file.");
        return nothingYet("watch", "The history is turned off", how);
      }
      if (!any && !before) {
        const what = "Each change of state, outage and trigger is kept here, with its picture.";
        return nothingYet("watch", cause ? "None of these" : "Nothing has happened yet", what);
      }
      return h(
        ".row.apart",
        next && button("Show earlier", earlier),
        before && button("Back to the latest", () => load({ before: null })),
        button("Erase history", erase, { drawing: "trash", look: ".danger" }),
      );
    });
  }

  poll(load, CHECK_SECONDS, signal);
  follow(draw, signal);
  const about = h(
    "div",
    h("h2", "History"),
    h(
      "p.muted",
      plot ? "Any picture can be taught." : "Tap the right label under a picture to teach it.",
    ),
  );
  return h(".stack.history", h(".row.apart", about, actions), plot, strip, filters, list, foot);
}
