// Starts the page, and shows the view that the address names.

import { deviceView } from "../device/view.js";
import { historyPlace } from "../history/view.js";
import { takeToken } from "../public/token.js";
import { readingPlace } from "../readings/view.js";
import { button } from "../ui/controls.js";
import { fill, h, redraw } from "../ui/dom.js";
import { nothingYet, notice } from "../ui/marks.js";
import { prose } from "../ui/wording.js";
import { homeView } from "../views/home.js";
import { TABS, taskView } from "../views/task.js";
import { put, taskPath } from "./api.js";
import { showPlace } from "./header.js";
import { poll } from "./poll.js";
import { follow, refresh, refreshMqtt, state, titleOf } from "./state.js";

const HEARTBEAT_SECONDS = 3;
const MQTT_SECONDS = 10;
const main = document.getElementById("main");
let shown = { key: null, ending: new AbortController() };

/**
 * By the first step of an address. Each takes the other steps, and gives `{title, view}`, and any
 * `tasks` whose changes can be undone there.
 */
const SECTIONS = {
  device: () => ({ title: "Device", view: deviceView }),
  readings: readingPlace,
  tasks: taskPlace,
  watches: historyPlace,
};

function place() {
  const [, section, ...steps] = location.hash.split("/");
  return (Object.hasOwn(SECTIONS, section) && SECTIONS[section](...steps)) || { view: homeView };
}

function taskPlace(task, tab, detail) {
  if (!task) return null;
  if (!state.tasks.has(task)) return { title: "No such task", view: () => missingView(task) };
  const known = Object.hasOwn(TABS, tab) ? tab : "teach";
  return {
    title: titleOf(task),
    task,
    tab: known,
    view: (signal) => taskView(task, known, detail, signal),
  };
}

function missingView(task) {
  const create = () => put(taskPath(encodeURIComponent(task)), {}).then(refresh);
  const ways = [
    h("a.button.primary", { href: "#/" }, "See all tasks"),
    button("Create it", create),
  ];
  return nothingYet("unknown", `There is no task ${task}`, "It may have been deleted.", ...ways);
}

function show() {
  takeToken();
  if (!state.loaded) return;
  const now = place();
  const key = `${location.hash} ${now.title} ${now.tasks} ${state.tasks.get(now.task)?.kind}`;
  if (key === shown.key) return;
  const first = shown.key === null;
  shown.ending.abort();
  shown = { key, ending: new AbortController() };
  showPlace(now, shown.ending.signal);
  fill(main, now.view(shown.ending.signal));
  scrollTo(0, 0);
  // On a phone, a focused field would cover half of the page with a keyboard.
  const start = matchMedia("(hover: hover)").matches && main.querySelector("[data-start]");
  if (start || !first) (start || main).focus({ preventScroll: true });
}

function showConnection() {
  document.body.classList.toggle("offline", !state.online);
  const { root, connected, problem } = state.mqtt;
  const brokerAway = Boolean(root && !connected);
  redraw(document.getElementById("connection"), [state.online, brokerAway, problem], () => {
    if (!state.online)
      return notice(
        "bad",
        "The device does not answer.",
        "This page carries on by itself when it is back.",
      );
    const why = prose(problem ?? "Until it is, Home Assistant and other programs hear nothing.");
    return brokerAway && notice("warn", "The MQTT broker is not connected.", why);
  });
}

addEventListener("hashchange", show);
follow(show);
follow(showConnection);
poll(refresh, HEARTBEAT_SECONDS);
poll(refreshMqtt, MQTT_SECONDS);
