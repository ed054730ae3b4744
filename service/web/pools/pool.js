// A task's pool: joining and leaving it, and the devices that it learns from.

import { get, taskPath } from "../app/api.js";
import { setOptions } from "../app/changes.js";
import { checkedName } from "../app/names.js";
import { poll } from "../app/poll.js";
import { follow, state } from "../app/state.js";
import { button, field, form, textInput } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { counted, number, prose } from "../ui/wording.js";

const SECONDS = 3;
const STATES = {
  learning: ["span.badge.sure", "Learning"],
  shut_out: ["span.badge", "Shut out"],
  different: ["span.badge.bad", "Differs"],
  too_large: ["span.badge.bad", "Too large"],
};

export const poolPath = (task) => `${taskPath(task)}/pool`;

export function poolCard(task, signal) {
  const [body, peers] = [h(".stack"), h(".stack.tight")];
  const options = () => state.tasks.get(task) ?? {};

  async function load() {
    const status = options().pool ? await get(poolPath(task)) : null;
    redraw(peers, status, () => status && peerList(status, shutOut));
  }
  const reload = poll(load, SECONDS, signal);
  const change = (keys) => setOptions(task, keys).then(reload);

  function shutOut(device, out) {
    const others = options().shut_out.filter((name) => name !== device);
    return change({ shut_out: out ? [...others, device] : others });
  }

  async function leave() {
    const consequence =
      "The other devices forget this one's examples, and this one forgets theirs. Its own stay.";
    if (await confirmed(`Leave ${options().pool}?`, consequence, "Leave"))
      await change({ pool: null });
  }

  const joined = (pool) => [
    h(".row.apart", h("p", "In the pool ", h("strong", pool), "."), button("Leave pool", leave)),
    peers,
  ];
  follow(() => {
    const pool = options().pool ?? null;
    redraw(body, [pool], () => (pool ? joined(pool) : joinForm(task, change)));
  }, signal);
  return h("section.card.stack", { "aria-label": "Pool" }, h("h2", "Pool"), body);
}

function joinForm(task, change) {
  const name = textInput({ value: task, required: true });
  return form(
    () => change({ pool: checkedName(name.value) }),
    [
      h("p.muted", "Tasks on your other devices that name the same pool all learn together."),
      h(".row.joined", field("Pool name", name), h("button.button", "Join pool")),
      h(
        "p.small.muted",
        "No picture leaves this device. Labels and measurements of each picture do, and from those, whoever can read your broker could work out roughly what it shows.",
      ),
    ],
  );
}

function peerList({ own, devices, problems }, shutOut) {
  const shared = Object.values(own).reduce((sum, count) => sum + count, 0);
  const general = problems.filter((line) => !devices.some((d) => line.startsWith(`${d.device}:`)));
  return [
    h("p.small.muted", `This device shares ${counted(shared, "example")}.`),
    general.map((line) => h("p.small.problem", prose(line))),
    devices.length
      ? h(
          "ul.stack.tight",
          devices.map((peer) => peerRow(peer, shutOut)),
        )
      : h("p.muted", "No other device has joined it yet."),
  ];
}

function peerRow({ device, state, examples, missing, problem }, shutOut) {
  const out = state === "shut_out";
  const more = missing ? `, and ${number(missing)} to come` : "";
  return h(
    "li",
    h(
      ".row.apart",
      h(
        "div",
        h("p.row", h("strong", device), h(...STATES[state])),
        !out && h("p.small.muted", counted(examples, "example") + more),
      ),
      button(out ? "Let in" : "Shut out", () => shutOut(device, !out), {
        "aria-label": `${out ? "Let in" : "Shut out"} ${device}`,
      }),
    ),
    problem && h("p.small.problem", prose(problem)),
  );
}
