// The board's health, the service's, the cameras, and what belongs to no one task.

import { get, remove } from "../app/api.js";
import { checkDevice } from "../app/header.js";
import { poll } from "../app/poll.js";
import { state } from "../app/state.js";
import { cameraList } from "../cameras/list.js";
import { downloadLink, restoreButton } from "../files/archives.js";
import { button } from "../ui/controls.js";
import { fill, h, redraw } from "../ui/dom.js";
import { facts, waiting } from "../ui/marks.js";
import { prose } from "../ui/wording.js";
import { boardHealth } from "./board.js";
import { deviceList } from "./others.js";

const SECONDS = 3;
const STORAGE = {
  full: "Full, so teaching is refused. Forget some examples, or free some space.",
  damaged: "Damaged, so teaching is refused. The service's log says what to do.",
};

export function deviceView(signal) {
  const [board, service, session] = [
    h(".stack", waiting("Reading the sensors…")),
    h("div"),
    h("div"),
  ];
  async function load() {
    const { reading, health } = await checkDevice();
    redraw(service, [health, state.mqtt], () => health && serviceFacts(health));
    redraw(board, reading, boardHealth);
  }
  poll(load, SECONDS, signal);
  get("v1/session").then(
    (reply) => fill(session, reply.signed_in && button("Sign out", signOut, { drawing: "leave" })),
    () => {},
  );
  const card = (title, ...content) => h("section.card.stack", h("h2", title), content);
  return h(
    ".stack",
    board,
    h(
      ".columns.even",
      card("Service", service, session),
      cameraList(signal),
      deviceList(signal),
      card(
        "Backup",
        h(
          "p.muted",
          "Every task and watch in one zip. Restoring adds to what is here, and erases nothing.",
        ),
        h(".row", downloadLink("Download a backup"), restoreButton("Restore")),
      ),
    ),
  );
}

async function signOut() {
  await remove("v1/session");
  location.replace(location.pathname);
}

const serviceFacts = ({ healthy, faults, mqtt, storage, name_clash }) =>
  facts([
    [
      "Health",
      healthy
        ? h("span.badge.sure", "Working")
        : h("span.problem", `Stopped: ${faults.join(", ")}. Restart the service.`),
    ],
    [
      "Storage",
      STORAGE[storage] ? h("span.problem", STORAGE[storage]) : h("span.badge.sure", "Has room"),
    ],
    [
      "MQTT",
      name_clash
        ? h("span.problem", prose(name_clash))
        : mqtt
          ? h("span.badge.sure", "Connected")
          : state.mqtt.root
            ? h("span.problem", state.mqtt.problem ?? "Not connected")
            : h("span.badge", "Off"),
    ],
  ]);
