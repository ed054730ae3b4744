// The frames that the task's watches were not sure of, each one tap from being an example.

import { get, post, remove, taskPath } from "../app/api.js";
import { change, changeEach, unlessGone } from "../app/changes.js";
import { labelsOf } from "../app/labels.js";
import { poll } from "../app/poll.js";
import { follow, isNumberTask, watchesAsking, watchNamed } from "../app/state.js";
import { withUnit } from "../numbers/values.js";
import { liveLink } from "../readings/links.js";
import { button, iconButton } from "../ui/controls.js";
import { h, keyedList, redraw, setText } from "../ui/dom.js";
import { pickLabel } from "../ui/label-picker.js";
import { labelMark, nothingYet, thumbnail, verdictBadge } from "../ui/marks.js";
import { moment, percent, quoted } from "../ui/wording.js";

const COUNT_SECONDS = 20;
const LIST_SECONDS = 5;
const LABELS_OFFERED = 4;
// Every reading of a queue also reaches the count on its tab.
const readings = new EventTarget();

const queuePath = (task) => `${taskPath(task)}/review`;

async function read(task) {
  const { frames } = await get(queuePath(task), {}, 30);
  readings.dispatchEvent(new CustomEvent(task, { detail: frames }));
  return frames;
}

export function reviewCount(task, signal) {
  const count = h("span.tally");
  readings.addEventListener(task, ({ detail }) => setText(count, `${detail.length || ""}`), {
    signal,
  });
  poll(() => read(task), COUNT_SECONDS, signal);
  return count;
}

export function reviewView(task, signal) {
  const [head, list] = [h("div"), h("ul.cards")];
  let frames = null;
  const reload = poll(load, LIST_SECONDS, signal);
  const show = keyedList(
    list,
    ({ id }) => id,
    (frame) => card(task, frame, load),
  );

  async function load() {
    // New frames go last, so that no card moves from under a finger.
    const places = new Map(frames?.map(({ id }, place) => [id, place]));
    const placeOf = ({ id }) => places.get(id) ?? places.size;
    frames = (await read(task)).sort((a, b) => placeOf(a) - placeOf(b));
    draw();
  }

  const dismissAll = () =>
    changeEach(task, "Dismissing", frames, ({ id }, options) =>
      remove(`${queuePath(task)}/${id}`, options),
    ).finally(reload);

  function draw() {
    if (!frames) return;
    show(frames);
    const doubting = watchesAsking(task)
      .filter(isUnsure)
      .map(({ watch }) => watch);
    redraw(
      head,
      [frames.length > 0, watchesAsking(task).length > 0, !frames.length && doubting],
      ([any, watched]) => {
        const about = h(
          "div",
          h("h2", "Frames that it was not sure of"),
          h(
            "p.muted",
            "Tap the right label. Frames that it then becomes sure of leave by themselves.",
          ),
        );
        if (any) return h(".row.apart", about, button("Dismiss all", dismissAll));
        if (doubting.length) return stillUnsure(doubting);
        const how = watched
          ? ""
          : " This task has no watch yet: choose a source on the Teach tab, and press Watch this.";
        return nothingYet(
          "review",
          "Nothing to review",
          `When a watch is unsure of a frame, or has seen nothing like it, the frame waits here.${how}`,
        );
      },
    );
  }

  follow(draw, signal);
  return h(".stack", head, list);
}

const isUnsure = ({ online, prediction }) => online && prediction && prediction.verdict !== "sure";

const stillUnsure = (watches) =>
  nothingYet(
    "unsure",
    `${watches.length > 1 ? `${watches.length} watches are` : `${watches[0]} is`} still not sure`,
    "No frame waits here. Frames like those just reviewed are left out, and so are all when storage is low.",
    h("a.button.primary", { href: liveLink(watchNamed(watches[0])) }, "Teach it as it is now"),
  );

function card(task, { id, watch, time }, reload) {
  const path = `${queuePath(task)}/${id}`;
  async function teach(label) {
    if (!label) return;
    await change(task, (options) => post(path, undefined, { label }, options)).finally(reload);
  }
  const dismiss = () =>
    change(task, (options) => remove(path, options).catch(unlessGone)).finally(reload);
  const [badge, guessed, choices] = [h("div"), h("span"), h(".row.choices")];
  const element = h(
    "li.card.tile",
    h(
      ".shot",
      thumbnail(path, `A frame from ${watch}`, 384),
      badge,
      iconButton("close", "Dismiss", dismiss, ""),
    ),
    h(
      ".stack.tight.words",
      h("p.small.muted", `${watch} · ${moment(time)}`, h("br"), guessed),
      choices,
    ),
  );
  function update({ label: guess, confidence, verdict }) {
    redraw(badge, verdict, verdictBadge);
    // A confidence means nothing for a frame that is unlike every example.
    const isNumber = isNumberTask(task);
    const words = `Its guess: ${isNumber ? withUnit(task, guess) : `${quoted(guess)}, ${percent(confidence)}`}`;
    setText(guessed, verdict === "unknown" ? "Unlike every example" : words);
    const all = labelsOf(task).map(({ label }) => label);
    if (isNumber && verdict !== "unknown") all.push(guess);
    const offered =
      all.length > LABELS_OFFERED
        ? [...new Set([guess, ...all])].slice(0, LABELS_OFFERED - 1)
        : all;
    redraw(choices, offered, () => [
      offered.map((label) => button(labelMark(task, label), () => teach(label))),
      button(
        isNumber ? "Type its value…" : "Other…",
        async () => teach(await pickLabel(task, "Teach this frame as")),
        {
          look: ".quiet",
        },
      ),
    ]);
  }
  return { element, update };
}
