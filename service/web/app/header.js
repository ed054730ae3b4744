// The bar at the top: where you are, a task's tabs, and the way to the device's page.

import { fill, h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { changesButton } from "../views/changes.js";
import { tabs } from "../views/task.js";
import { get, getHealth } from "./api.js";
import { poll } from "./poll.js";

const BOARD_SECONDS = 60;
const header = document.getElementById("header");
const deviceLink = h("a.button.quiet.device-link", { href: "#/device" });

export function showPlace({ title, task, tab, tasks = task && [task] }, signal) {
  document.title = title ? `${title} · elmcam` : "elmcam";
  const logo = h("img", { src: "web/public/icon.svg", alt: "", width: 30, height: 30 });
  const home = h(
    "a.brand",
    { href: "#/", "aria-label": "elmcam: all tasks" },
    title && icon("back"),
    logo,
    h("span", "elmcam"),
  );
  fill(
    header,
    h(".place", home, title && h("h1", title), h("span.badge.refit", "Refitting")),
    task && tabs(task, tab, signal),
    h(".ways", tasks && changesButton(tasks, signal), deviceLink),
  );
}

function showTrouble(trouble) {
  deviceLink.classList.toggle("troubled", Boolean(trouble));
  redraw(deviceLink, trouble, () => [
    icon(trouble ? "warning" : "chip"),
    h("span", trouble || "Device"),
  ]);
}

/** Read the board and the service's health, and name the worst trouble in the bar. */
export async function checkDevice() {
  const [reading, health] = await Promise.all([get("v1/telemetry", {}, 30), getHealth()]);
  const troubles = [
    health?.healthy === false && "Fault",
    ["full", "damaged"].includes(health?.storage) && `Storage ${health.storage}`,
    health?.name_clash && "Name clash",
    reading.under_powered && "Weak power",
    reading.hot && "Too hot",
  ];
  showTrouble(troubles.find(Boolean));
  return { reading, health };
}

showTrouble();
poll(checkDevice, BOARD_SECONDS);
