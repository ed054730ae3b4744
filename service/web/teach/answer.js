// What the task says of the picture, in plain words; or, before it can, what to do next.

import { labelsOf } from "../app/labels.js";
import { isFlawTask, isNumberTask } from "../app/state.js";
import { FIRST_PARTS, flawJudgement } from "../flaws/teach.js";
import { firstValues, numberJudgement } from "../numbers/teach.js";
import { button } from "../ui/controls.js";
import { h, redraw, setText } from "../ui/dom.js";
import { verdictBadge } from "../ui/marks.js";
import { prose, quoted } from "../ui/wording.js";
import { showWhy } from "./why.js";

// A screen reader hears an answer only once it has held this long.
const STEADY_MS = 1200;
// A long label is set smaller, and the longest take the room of the words below them too.
const lookOf = ({ length }) => (length > 24 ? ".long.longest" : length > 10 ? ".long" : "");

export function answer(live) {
  const [shown, spoken] = [h(".answer"), h("p.unseen", { role: "status" })];
  let timer;
  live.follow(() => {
    const judge = live.answer?.flaw
      ? flawJudgement
      : live.answer?.tolerance
        ? numberJudgement
        : judgement;
    const words = live.answer ? judge(live.answer, live.status) : nextStep(live);
    redraw(shown, words, ({ step, title, text, verdict }) => {
      clearTimeout(timer);
      timer = setTimeout(() => setText(spoken, verdict ? `${title}, ${verdict}` : ""), STEADY_MS);
      return [
        step && h("p.step", `Step ${step} of 2`),
        h(
          ".row",
          h(verdict ? `h2.said${lookOf(title)}` : "h2", h("bdi", title)),
          verdict && verdictBadge(verdict),
        ),
        verdict && !isFlawTask(live.task) && button("Why?", () => showWhy(live), { look: ".why" }),
        h("p.muted.small", prose(text)),
      ];
    });
  });
  return [shown, spoken];
}

function judgement({ label, verdict, scores }, status) {
  const alone = Object.keys(scores).length === 1;
  const few = Math.min(...Object.values(status?.labels ?? {})) < 10;
  if (verdict === "unknown") {
    return {
      verdict,
      title: "Something new",
      text: "This is unlike every example. If it belongs to a label, teach it.",
    };
  }
  const texts = {
    sure: alone
      ? "This looks like the examples. Anything unlike them is unknown."
      : "This is much like what it was taught.",
    unsure:
      alone && few
        ? `It knows only ${quoted(label)} so far. Teach a second label, or ten of this one.`
        : few
          ? "A first guess. About ten varied pictures a label let it be sure."
          : "Its best guess. Teach this picture to settle it.",
  };
  return { verdict, title: label, text: texts[verdict] };
}

function nextStep(live) {
  const [labels, examples] = [labelsOf(live.task).length, live.status?.examples];
  if (isNumberTask(live.task) && !examples) return firstValues(live.task);
  if (isFlawTask(live.task) && !live.status.labels.good) return FIRST_PARTS;
  if (live.refusal) return { title: "No answer", text: live.refusal.message };
  if (!examples && labels < 2) {
    return {
      step: 1,
      title: "Add the labels",
      text: "They are the answers that it can give. One is enough to spot anything unusual.",
    };
  }
  if (!examples) {
    const how = live.moving
      ? "Hold a Teach button to record, or tap it for one picture."
      : "Show it something and press Teach, or add files to a label.";
    return { step: 2, title: "Teach each label", text: how };
  }
  if (live.overdue) return { title: "No answer", text: "The camera has sent no new picture." };
  if (live.problem) return { title: "No answer", text: "There is no picture to judge." };
  if (live.choice) return { title: "Looking…", text: "The answer appears here." };
  return {
    title: "Ready to try",
    text: "Choose a camera or a photo, and its answer appears here.",
  };
}
