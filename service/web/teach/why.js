// The stored examples that pushed an answer most.

import { examplePath } from "../app/api.js";
import { colourOf } from "../app/labels.js";
import { showExample } from "../examples/example.js";
import { roughly, withUnit } from "../numbers/values.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bar, elsewhere, thumbnail, verdictBadge } from "../ui/marks.js";
import { number, percent, quoted } from "../ui/wording.js";

export async function showWhy(live) {
  const { task } = live;
  const { label, tolerance, confidence, verdict, novelty, explanation } = await live.explain();
  if (verdict === "unknown") return void dialog("Why Unknown?", () => whyUnknown(task, novelty));
  const strongest = explanation[0]?.push;
  const claim = tolerance
    ? `${withUnit(task, label)}, give or take ${roughly(task, tolerance)}.`
    : `${percent(confidence)} for ${quoted(label)}.`;
  const reason =
    (close) =>
    ({ id, label: taught, push, device }, place) =>
      h(
        "li.stack.tight",
        device
          ? elsewhere({ id, device })
          : h(
              "button.picture-button",
              { onclick: () => close(id) },
              thumbnail(
                examplePath(task, id),
                `Example ${place + 1}, with ${percent(push / strongest)} of the strongest push`,
              ),
            ),
        bar(push / strongest, colourOf(task, label)),
        tolerance && h("p.small", withUnit(task, taught)),
      );
  const draw = (close) => [
    h("p.row", verdictBadge(verdict), claim),
    explanation.length
      ? h(
          "p",
          "These examples pushed it most towards that answer. If one was taught wrongly, open it and put it right.",
        )
      : h("p", "No example speaks for this answer: it is only the least unlikely one."),
    h("ol.reasons", explanation.map(reason(close))),
    novelty !== null &&
      h(
        "p.small.muted",
        `Novelty is ${number(novelty, 2)}. Above 1, a picture is unlike the examples, and so unknown.`,
      ),
  ];
  dialog(`Why ${quoted(label)}?`, draw, ".wide").then((id) => id && showExample(task, id));
}

const whyUnknown = (task, novelty) => [
  h("p", "This picture is unlike every example, so no label is given."),
  h(
    "p",
    "If it belongs to a label, teach it. If the camera has moved, teach a few pictures as it is now.",
  ),
  h(
    "p.small.muted",
    `Novelty is ${number(novelty, 2)}, and the limit is 1. A lower `,
    h("a", { href: `#/tasks/${task}/settings` }, "sensitivity"),
    " lets more pictures through.",
  ),
];
