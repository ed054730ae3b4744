// One event of a watch's history: its picture, what was seen, and a tap to teach it.

import { post, watchPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { labelsOf } from "../app/labels.js";
import { watchNamed } from "../app/state.js";
import { isNumeric, liveLink, valueWords } from "../readings/links.js";
import { askReading, teachParts } from "../readings/teaching.js";
import { button } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { pickLabel } from "../ui/label-picker.js";
import { labelMark, thumbnail, verdictBadge } from "../ui/marks.js";
import { counted, number, prose, quoted } from "../ui/wording.js";

const LABELS_OFFERED = 4;
const CAUSES = {
  change: "Changed",
  trigger: "Triggered",
  return: "Looking again",
  held: "Held back",
  set: "Set",
};

export const historyPath = (watch) => `${watchPath(watch)}/history`;
export const historyLink = (watch) => `#/watches/${watch}/history`;
const eventPath = ({ watch, id }) => `${historyPath(watch)}/${id}`;

export function stateMark(event) {
  const [{ task, cause, state, value }, status] = [event, watchNamed(event.watch)];
  if (cause === "pause") return h("span.badge", icon("pause"), "Paused");
  if (state === "unavailable") return h("span.badge.bad", "Offline");
  if (state === "unknown") return verdictBadge("unknown");
  if (cause === "held") return h("span.badge.unsure", icon("warning"), state);
  return labelMark(task, status && value != null ? valueWords(status, state) : state);
}

export const eventPicture = (event) =>
  event.picture
    ? thumbnail(eventPath(event), `What ${event.watch} saw`, 320)
    : h(".blank", { role: "img", "aria-label": "No picture" }, icon("photo"));

function enlarge(event) {
  const when = new Date(1000 * event.time).toLocaleString();
  const image = h("img.enlarged", { src: `${eventPath(event)}/image?size=1600`, alt: "" });
  return dialog(`${event.watch}, ${when}`, () => image);
}

/** `onTaught(id, label)` is told of each label that the device has taken. */
export function eventRow(first, onTaught) {
  const { id, task, time } = first;
  const [shot, about, choices] = [h(".event-picture"), h(".stack.tight"), h(".row.choices")];
  const clock = new Date(1000 * time).toLocaleTimeString();

  async function teach(label) {
    if (!label) return;
    const receipt = await change(task, (options) =>
      post(eventPath(first), undefined, { label }, options),
    );
    onTaught(id, receipt?.label ?? label);
  }

  async function typeIt() {
    if (!first.parts) return teach(await pickLabel(task, "Teach this picture as"));
    const send = (label) => teachParts(watchNamed(first.watch), eventPath(first), { label });
    await askReading("Teach this picture", "All that its parts show.", "Teach", send);
  }

  function update(event) {
    const { picture, state, cause, verdict, trigger, reason, skipped, taught } = event;
    const all = labelsOf(task).map(({ label }) => label);
    redraw(shot, picture, () =>
      picture
        ? h(
            "button",
            { type: "button", "aria-label": "Enlarge", onclick: () => enlarge(event) },
            eventPicture(event),
          )
        : eventPicture(event),
    );
    const remarks = [
      reason && prose(reason),
      cause === "outage" && picture && "This is the last picture before it.",
      skipped > 0 && `${counted(skipped, "event")} before it came too fast to be kept.`,
    ];
    redraw(about, [event, all], () => [
      h(".row.state", stateMark(event), verdict === "unsure" && verdictBadge(verdict)),
      h(
        "p.small.muted",
        [clock, CAUSES[cause], event.flaw && `Score ${number(event.flaw.score, 2)}`]
          .filter(Boolean)
          .join(" · "),
        // A trigger that was given no name has its picture's hash.
        trigger && !/^[0-9a-f]{32}$/.test(trigger) && [" · ", h("code", trigger)],
      ),
      remarks.filter(Boolean).map((remark) => h("p.small.muted", remark)),
    ]);
    const likely = [...new Set([taught, state, ...all])].filter((label) => all.includes(label));
    const offered = all.length > LABELS_OFFERED ? likely.slice(0, LABELS_OFFERED - 1) : all;
    redraw(choices, [picture, offered, taught], () => {
      if (!picture) return null;
      const status = watchNamed(event.watch);
      if (status?.reading?.kind === "count")
        return h("a.button.quiet", { href: liveLink(status) }, "Teach its parts live");
      if (status && isNumeric(status))
        return button(taught ? `Taught as ${taught}` : "Teach…", typeIt);
      const choice = (label) =>
        button(labelMark(task, label), () => teach(label), {
          "aria-label": `Teach as ${quoted(label)}`,
          "aria-pressed": `${label === taught}`,
          drawing: label === taught && "check",
        });
      const other = async () => teach(await pickLabel(task, "Teach this picture as"));
      return [offered.map(choice), button("Other…", other, { look: ".quiet" })];
    });
  }
  return { element: h("li.card.event", shot, about, choices), update };
}
