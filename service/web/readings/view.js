// The page of a watch that has parts: what each of them says, and the way to teach them.

import { Refusal } from "../app/api.js";
import { colourOf, labelsOf } from "../app/labels.js";
import { everyTick, poll } from "../app/poll.js";
import { follow, refresh, state, watchNamed } from "../app/state.js";
import { editCamera } from "../cameras/form.js";
import { button, field, form } from "../ui/controls.js";
import { h, redraw, setText } from "../ui/dom.js";
import { pickLabel } from "../ui/label-picker.js";
import { labelMark, nothingYet, verdictBadge } from "../ui/marks.js";
import { complain } from "../ui/toast.js";
import { duration, FRESH_SECONDS, prose } from "../ui/wording.js";
import { lostViews } from "../watches/actions.js";
import { watchList } from "../watches/list.js";
import { watchPlace } from "../watches/place.js";
import { readingForm } from "./form.js";
import { readingLink, valueWords } from "./links.js";
import { boxes, livePicture } from "./picture.js";
import { capture, readingInput, setValue } from "./teaching.js";

const CHECK_SECONDS = 1.5;

const statusOf = (watch) => (watchNamed(watch)?.parts ? watchNamed(watch) : null);

export function readingPlace(watch, step) {
  const view = (signal) =>
    step === "parts" ? readingForm(statusOf(watch), signal) : readingView(watch, signal);
  if (watch) return watchPlace(watch, statusOf(watch), view);
  if (state.sources.length) return { title: "New reading", view: (end) => readingForm(null, end) };
  const add =
    state.sourcesEditable && button("Add a camera", () => editCamera(), { look: ".primary" });
  const why = "A meter or a count needs a camera that stays in its place.";
  return { title: "No camera", view: () => nothingYet("source", "There is no camera", why, add) };
}

/** The picture is live, but the answers are of the watch's last look. */
function remarkOn({ paused, problem, prediction, state: shown, age }, isLive) {
  if (paused) return "It is paused.";
  if (problem) return problem;
  if (!isLive) return "The camera has sent no new picture.";
  if (!prediction) return "It has not looked yet.";
  const when = age > FRESH_SECONDS ? `${duration(age)} ago` : "just now";
  const differs = prediction.verdict !== "unknown" && prediction.label !== shown;
  return differs ? `It looked ${when}, and read ${prediction.label}.` : `It looked ${when}.`;
}

function readingView(watch, signal) {
  let status = statusOf(watch);
  let chosen = status.reading.label;
  const isMeter = status.reading.kind === "digits";
  const typed = readingInput({ onfocus: draw, onblur: draw, oninput: draw });
  // What is typed must be what the picture shows, so that stands still meanwhile.
  const isFrozen = () => document.activeElement === typed || typed.value !== "";
  const outlines = boxes((part) => teachPart(part).catch(complain));
  const picture = livePicture(status.source, outlines.element, signal, isFrozen);
  const [said, choices, more] = [h(".answer"), h(".row.choices"), h(".row")];
  const hint = h("p.small.muted");
  const taskOf = (part) => part.task ?? status.task;

  async function teachPart(part) {
    const [frame, task] = [picture.frame(), taskOf(status.parts[part])];
    const label = isMeter ? await pickLabel(task, `Teach part ${part} as`) : chosen;
    if (label) await capture(status, { label, part, frame });
  }

  async function teachAll() {
    try {
      if (!(await capture(status, { label: typed.value, frame: picture.frame() }))) return;
    } catch (error) {
      if (error.code !== "no_frame") throw error;
      await picture.renew();
      throw new Refusal(
        "no_frame",
        "That picture is no longer kept. If this one reads the same, press Teach again.",
      );
    }
    letGo();
  }

  function letGo() {
    typed.value = "";
    typed.blur();
    picture.renew();
    draw();
  }

  function choose(label) {
    chosen = label ?? chosen;
    draw();
  }

  function draw() {
    status = statusOf(watch) ?? status;
    const { parts, task, prediction, reading, state: shown } = status;
    outlines.show(
      parts.map((part, place) => ({
        region: part.region_now,
        tag: part.state === "unknown" ? "?" : isMeter ? part.state : "",
        words: `Part ${place}: ${part.state}`,
        colour: part.state === "unknown" ? "var(--odd)" : colourOf(taskOf(part), part.state),
        look: part.verdict ?? "unknown",
      })),
    );
    const title = shown === "unknown" ? "Unknown" : valueWords(status, shown);
    const isLive = status.online && picture.isLive();
    const [verdict, text] = [isLive && prediction?.verdict, remarkOn(status, isLive)];
    redraw(said, [title, verdict, text], () => [
      h(".row", h("h2.said", h("bdi", title)), verdict && verdictBadge(verdict)),
      h("p.muted.small", prose(text)),
    ]);
    setText(
      hint,
      !isMeter
        ? "Choose a label, and tap the boxes that show it. A dashed one is in doubt."
        : isFrozen()
          ? "The picture stands still while you type."
          : "Type all that the parts show. One more decimal says how far the last has turned.",
    );
    const labels = [...new Set([...labelsOf(task).map(({ label }) => label), chosen])];
    redraw(choices, [labels, chosen], () => {
      const choice = (label) =>
        button(labelMark(task, label), () => choose(label), {
          "aria-pressed": `${label === chosen}`,
        });
      const other = async () => choose(await pickLabel(task, "Teach parts as"));
      return !isMeter && [labels.map(choice), button("Other…", other, { look: ".quiet" })];
    });
    const tasks = [...new Set(parts.map(taskOf))];
    redraw(more, [tasks, reading.rising], () => [
      h("a.button", { href: `${readingLink(watch)}/parts` }, "Edit reading"),
      reading.rising && button("Set value", () => setValue(status)),
      tasks.map((each) =>
        h("a.button.quiet", { href: `#/tasks/${each}/examples` }, `Task ${each}`),
      ),
    ]);
  }

  follow(draw, signal);
  everyTick(draw, signal);
  poll(refresh, CHECK_SECONDS, signal);
  const typing = form(
    teachAll,
    h(".row.joined", field("Reading", typed), h("button.button.primary", "Teach")),
  );
  const watches = () => state.watches.filter((one) => one.watch === watch);
  const view = h(
    ".teach-view.reading-view",
    picture.element,
    h(
      "section.card.stack",
      { "aria-label": "Reading" },
      said,
      isMeter ? typing : choices,
      hint,
      more,
    ),
    watchList(watches, signal, { compact: true }),
  );
  return [lostViews(watches, signal), view];
}
