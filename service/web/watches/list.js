// Cards that show the state of each watch.

import { follow, state as device } from "../app/state.js";
import { historyLink } from "../history/event.js";
import { liveLink, valueWords } from "../readings/links.js";
import { button, iconButton } from "../ui/controls.js";
import { h, keyedList, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { labelMark, verdictBadge } from "../ui/marks.js";
import { counted, duration, moment, percent, prose, quoted } from "../ui/wording.js";
import { acceptButton, canAccept, pauseButton, triggerButton } from "./actions.js";
import { editWatch } from "./form.js";
import { watchPictures } from "./picture.js";
import { watchSaver } from "./saving.js";

const GRACE_SECONDS = 2;

/** `watches()` gives those to show. A `compact` list has no pictures. */
export function watchList(watches, signal, { compact = false } = {}) {
  const list = h("ul.cards");
  const element = h("section.stack.watches", h("h2.section", "Watches"), list);
  const picture = !compact && watchPictures(watches, signal);
  const show = keyedList(
    list,
    ({ watch }) => watch,
    (status) => card(status, picture),
  );
  follow(() => {
    element.hidden = !watches().length;
    show(watches());
  }, signal);
  return element;
}

function card(status, picture) {
  const { watch } = status;
  const [link, about] = [h("a.cover-link", watch), h(".stack.tight")];
  const edit = iconButton("edit", `Edit ${watch}`, () =>
    editWatch({ ...status, region: status.region_now }),
  );
  const element = h(
    "li.card.tile",
    picture && picture(watch),
    h(".stack.tight.words", h(".row.apart.joined", h("h3", link), edit), about),
  );
  function update(latest) {
    status = latest;
    link.href = liveLink(status);
    element.classList.toggle("away", !status.online);
    const known = status.state === "unknown" && status.last_known;
    redraw(
      about,
      {
        ...status,
        prediction: null,
        parts: null,
        words: status.value === null ? status.state : valueWords(status, status.state),
        age: isLate(status) && duration(status.age),
        last_known: known,
        root: device.mqtt.root,
      },
      describe,
    );
  }
  return { element, update };
}

const isLate = ({ online, interval, age }) => online && interval && age > interval + GRACE_SECONDS;

function describe({
  age,
  watch,
  root,
  live,
  paused,
  follow: sensor,
  task,
  source,
  interval,
  state,
  words,
  since,
  online,
  problem,
  last_known: known,
  drift,
  shift,
  view,
  slowed,
  agreement,
}) {
  const pace = interval ? `every ${interval} s` : "when it is triggered";
  const remarks = [
    known && `Last known: ${quoted(known.state)}, at ${moment(known.time)}.`,
    !paused && problem,
    view !== "lost" && movement(shift),
    slowed && `Slowed: ${slowed}`,
  ];
  return [
    h(
      ".row.state",
      state === "unknown" ? verdictBadge(state) : labelMark(task, words),
      paused && h("span.badge", icon("pause"), "Paused"),
      !online && !paused && h("span.badge.bad", "Offline"),
      online && !live && h("span.badge", "Not confirmed yet"),
      age && h("span.badge.unsure", `Seen ${age} ago`),
      view === "lost" && h("span.badge.bad", icon("warning"), "View lost"),
      drift && h("span.badge.unsure", icon("warning"), "View changed"),
      since && h("span.small.muted", `since ${moment(since)}`),
    ),
    !paused && h("p.small.muted", `Looks at ${source} ${pace}.`),
    remarks.filter(Boolean).map((remark) => h("p.small.muted", prose(remark))),
    canAccept({ view, online }) && h(".row", acceptButton({ watch, source })),
    root && h("p.small.muted.topic", "Topic ", h("code", `${root}/watches/${watch}/state`)),
    h(
      ".row.foot",
      h("a.button", { href: historyLink(watch), "aria-label": `History of ${watch}` }, "History"),
      pauseButton(watch, paused),
      !interval && !paused && triggerButton(watch),
    ),
    sensor && following(watch, sensor, agreement),
  ];
}

function movement({ x, y, degrees }) {
  const far = Math.hypot(x, y);
  const turn = Math.abs(degrees);
  const ways = [far >= 0.005 && percent(far), turn >= 0.5 && `${turn.toFixed(1)}°`];
  const words = ways.filter(Boolean).join(" and ");
  return words && `The camera has moved by ${words}, and the region has followed.`;
}

function following(watch, sensor, agreement) {
  const { checks, share, taught, note } = agreement ?? {};
  const stop = () =>
    watchSaver(watch)(
      { follow: null },
      { also: "It no longer follows its sensor. What it has learned stays." },
    );
  const remarks = [
    taught != null && `It has learned ${counted(taught, "picture")} from it.`,
    checks > 0 && `They agree in ${percent(share)} of ${counted(checks, "check")}.`,
    note,
  ];
  return h(
    ".stack.tight.foot",
    h(
      ".row.apart.joined",
      h("p.small", "Follows ", h("code", sensor.topic)),
      button("Stop", stop, { "aria-label": `Stop following, for ${watch}` }),
    ),
    h("p.small.muted", prose(remarks.filter(Boolean).join(" "))),
  );
}
