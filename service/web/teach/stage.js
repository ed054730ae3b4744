// The picture, with the choice of input above it and its tools below.

import { state, watchesAsking, watchesOf } from "../app/state.js";
import { editCamera } from "../cameras/form.js";
import { pickFiles } from "../files/picking.js";
import { heatMap } from "../flaws/teach.js";
import { liveLink } from "../readings/links.js";
import { button, chip, iconButton } from "../ui/controls.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { nothingYet, waiting } from "../ui/marks.js";
import { quoted } from "../ui/wording.js";
import { editWatch } from "../watches/form.js";
import { hasCamera } from "./camera.js";
import { watchOutlines } from "./outlines.js";
import { MIDDLE, regionEditor } from "./region.js";
import { noPicture, screen } from "./screen.js";

const isPhone = () => matchMedia("(pointer: coarse)").matches;

const readingOf = (task) => watchesAsking(task).find(({ parts }) => parts);

export function stage(live) {
  const outlines = watchOutlines((status) => {
    const { task, watch, parts } = status;
    if (task === live.task && !parts) live.choose({ kind: "watch", name: watch });
    else location.hash = liveLink(status);
  });
  const editor = regionEditor({
    changed: (region) => live.setRegion(region),
    drawn: (region) => live.drawNew(region),
    beneath: outlines.element,
  });
  const choices = h(".chips", { role: "group", "aria-label": "Pictures from" });
  const tools = h(".tools");
  const { element, cover, show } = screen(heatMap(live), editor.element);
  element.prepend(choices);
  element.append(tools);
  let shownRegion;

  function drawRegion() {
    if (!live.region) live.setRegion(MIDDLE);
    editor.focus();
  }

  live.follow(() => {
    const { choice, onView, picture, problem, region } = live;
    if (shownRegion !== region) editor.show((shownRegion = region));
    const visible = show(onView, picture);
    element.classList.toggle("idle", !choice);
    const source = live.input?.source;
    outlines.show(state.watches.filter((watch) => watch.source === source && watch !== live.watch));

    const offered = [
      ...watchesOf(live.task).map(({ watch }) => ["watch", watch]),
      ...state.sources.map(({ source }) => ["source", source]),
    ];
    redraw(choices, [choice, offered], () => {
      requestAnimationFrame(() => revealChosen(choices));
      return chips(live, offered);
    });
    redraw(
      cover,
      [
        visible,
        Boolean(choice),
        Boolean(picture),
        problem?.message,
        readingOf(live.task)?.watch,
        state.sources[0]?.source,
      ],
      () => !visible && absence(live),
    );
    const saved = live.isAsWatched;
    const facts = [
      visible,
      choice,
      Boolean(live.paused),
      Boolean(region),
      saved,
      live.input?.canSwitch?.(),
    ];
    redraw(tools, facts, () => visible && toolsOf(live, saved, drawRegion));
  });
  return element;
}

/** Sideways only, as the page itself must not jump. */
function revealChosen(row) {
  const chip = row.querySelector("[aria-pressed=true]")?.getBoundingClientRect();
  const { left, right } = row.getBoundingClientRect();
  if (chip && (chip.left < left || chip.right > right)) row.scrollLeft += chip.left - left;
}

async function pickPhoto(live, capture) {
  const [photo] = await pickFiles({ accept: "image/*", capture });
  if (photo) live.choose({ kind: "photo" }, photo);
}

async function addCamera(live) {
  const name = await editCamera();
  if (name && !live.signal.aborted) live.choose({ kind: "source", name });
}

function chips(live, offered) {
  const way = (drawing, text, ...rest) => chip([icon(drawing), text], ...rest);
  const chosen = (kind, name) => live.choice?.kind === kind && live.choice.name === name;
  const choosing = (kind, name) => [chosen(kind, name), () => live.choose({ kind, name })];
  return [
    offered.map(([kind, name]) =>
      way(kind, [h("span.unseen", `${kind} `), name], ...choosing(kind, name)),
    ),
    hasCamera() && way("camera", isPhone() ? "This phone" : "Webcam", ...choosing("camera")),
    !hasCamera() &&
      isPhone() &&
      way("camera", "Take a photo", false, () => pickPhoto(live, "environment")),
    way("photo", "Try a photo", chosen("photo"), () => pickPhoto(live)),
    state.sourcesEditable && way("plus", "New camera", false, () => addCamera(live)),
  ];
}

function absence(live) {
  if (!live.choice) return invitation(live);
  if (live.problem) return noPicture(live.problem, live.input.source, () => live.retry());
  if (!live.picture) return waiting("Waiting for a picture…");
  return nothingYet(
    "photo",
    "No preview",
    "This browser cannot show the file, but the device may still read it.",
  );
}

function invitation(live) {
  const reading = readingOf(live.task);
  if (reading) {
    const link = h("a.button.primary", { href: liveLink(reading) }, `Open ${reading.watch}`);
    return nothingYet(
      "watch",
      `It reads the parts of ${reading.watch}`,
      "They are taught on that watch's page.",
      link,
    );
  }
  const source = state.sources[0]?.source;
  const ways = [
    source && [
      "source",
      `Use ${quoted(source)}`,
      () => live.choose({ kind: "source", name: source }),
    ],
    !source && state.sourcesEditable && ["source", "Add a camera", () => addCamera(live)],
    hasCamera() && [
      "camera",
      isPhone() ? "Use this phone" : "Use the webcam",
      () => live.choose({ kind: "camera" }),
    ],
    !hasCamera() && isPhone() && ["camera", "Take a photo", () => pickPhoto(live, "environment")],
    ["photo", "Choose a photo", () => pickPhoto(live)],
  ].filter(Boolean);
  const text = [
    isPhone()
      ? "Pictures stay on your device."
      : "Or drop a picture here, or a folder for each label.",
    !hasCamera() &&
      !isPhone() &&
      " Browsers allow their own camera only over HTTPS or on localhost.",
  ];
  const buttons = ways.map(([drawing, name, action], place) =>
    button(name, action, { drawing, look: place ? "" : ".primary" }),
  );
  return nothingYet("camera", "Show it something", text, ...buttons);
}

function toolsOf(live, saved, drawRegion) {
  const { input, paused, region } = live;
  async function saveWatch() {
    const name = await editWatch({
      ...live.watch,
      task: live.task,
      source: live.input.source,
      region: live.region,
    });
    if (name && !live.signal.aborted) live.choose({ kind: "watch", name });
  }
  function switchCamera() {
    live.input.switch();
    live.pause(false);
  }
  const watchWords = !live.watch ? "Watch this" : saved ? "Edit watch" : "Save region";
  return [
    input.seconds &&
      iconButton(
        paused ? "play" : "pause",
        paused ? "Resume" : "Pause",
        () => live.pause(!paused),
        "",
      ),
    input.canSwitch?.() && iconButton("flip", "Switch camera", switchCamera, ""),
    region
      ? button("Clear region", () => live.setRegion(null), { drawing: "close" })
      : button("Region", drawRegion, { drawing: "region" }),
    h(
      "p.small.muted.hint",
      live.watch
        ? "Draw another box for another watch."
        : region
          ? "Only the region counts."
          : "Drag on the picture to look at one part.",
    ),
    input.source &&
      button(watchWords, saveWatch, {
        drawing: "watch",
        look: (live.watch ? !saved : region) ? ".primary" : "",
      }),
  ];
}
