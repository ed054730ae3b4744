// The elmcams on this broker.

import { get, remove } from "../app/api.js";
import { poll } from "../app/poll.js";
import { refresh } from "../app/state.js";
import { button } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { prose } from "../ui/wording.js";

const SECONDS = 5;

export function deviceList(signal) {
  const body = h(".stack.tight");
  async function load() {
    const reply = await get("v1/devices");
    redraw(body, reply, ({ devices, problem }) => [
      h(
        "ul.stack.tight",
        devices.map((device) => row(device, drop)),
      ),
      problem && h("p.small.muted", prose(problem)),
    ]);
  }
  const reload = poll(load, SECONDS, signal);

  async function drop(name) {
    const consequence =
      "This device forgets the examples that it learned from that one. If it comes back, so do they.";
    if (!(await confirmed(`Drop ${name}?`, consequence, "Drop"))) return;
    await remove(`v1/devices/${name}`);
    reload();
    await refresh();
  }
  return h("section.card.stack", { "aria-label": "Devices" }, h("h2", "Devices"), body);
}

const isLocal = (address) => /^https?:\/\/(127\.|localhost\b|\[::1\])/.test(address);

function row(device, drop) {
  const { name, online, version, address, problems, pools } = device;
  const badge = !online
    ? h("span.badge", "Offline")
    : problems.length
      ? h("span.badge.bad", problems.join(", ").replaceAll("_", " "))
      : h("span.badge.sure", "Online");
  const facts = [
    device.this && "This device",
    version ? `Version ${version}` : "An earlier version",
    pools.length > 0 && `Pools: ${pools.join(", ")}`,
  ];
  // One that listens only on its own machine cannot be opened from another.
  const reachable = address && (!isLocal(address) || isLocal(location.origin));
  const link = reachable && !device.this && h("a", { href: address, rel: "noreferrer" }, name);
  return h(
    "li.row.apart",
    h(
      "div",
      h("p.row", h("strong", link || name), badge),
      h("p.small.muted", facts.filter(Boolean).join(" · ")),
    ),
    !online && button("Drop", () => drop(name), { "aria-label": `Drop ${name}` }),
  );
}
