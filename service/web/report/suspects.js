// The examples that the others disagree with, each one tap from fixed.

import { examplePath } from "../app/api.js";
import { forget, markRight, relabel } from "../app/changes.js";
import { showExample } from "../examples/example.js";
import { button, iconButton } from "../ui/controls.js";
import { h, keyedList } from "../ui/dom.js";
import { elsewhere, thumbnail } from "../ui/marks.js";
import { number, percent, quoted } from "../ui/wording.js";

const AT_A_TIME = 8;

const keyOf = ({ id, label }) => `${id} ${label}`;

export function suspectList(task) {
  let suspects = [];
  let limit = AT_A_TIME;
  const [list, heading] = [h("ul.cards.narrow"), h("h2")];
  const more = button("Show more", () => draw((limit += AT_A_TIME)));
  const about = h(
    "p.muted",
    "The other examples disagree with these. Some are slips, and some are just hard.",
  );
  const element = h(
    "section.stack.suspects",
    { hidden: true },
    h("div", heading, about),
    list,
    h(".row", more),
  );
  const showRows = keyedList(list, (suspect) => `${keyOf(suspect)} ${suspect.predicted}`, card);

  function draw() {
    heading.textContent = `Suspect labels (${number(suspects.length)})`;
    showRows(suspects.slice(0, limit));
    element.hidden = !suspects.length;
    more.parentElement.hidden = suspects.length <= limit;
  }

  function card(suspect) {
    const { id, label, predicted, confidence } = suspect;
    const settling = (work) => async () => {
      if ((await work()) === 0) return;
      suspects = suspects.filter((other) => other.id !== id);
      draw();
    };
    const words = h(
      "p.small",
      "Labelled ",
      h("strong", h("bdi", label)),
      h("br"),
      "Looks like ",
      h("strong", h("bdi", predicted)),
      suspect.score
        ? `, score ${number(suspect.score, 2)}`
        : confidence
          ? `, ${percent(confidence)}`
          : null,
    );
    if (suspect.device) {
      const remedy = h("p.small.muted", `Only ${suspect.device} can change or forget it.`);
      return h("li.card.tile", h(".stack.tight.words", elsewhere(suspect), words, remedy));
    }
    const picture = thumbnail(examplePath(task, id), `Open this example of ${label}`, 384);
    return h(
      "li.card.tile",
      h(".shot", h("button.picture-button", { onclick: () => showExample(task, id) }, picture)),
      h(
        ".stack.tight.words",
        words,
        button(
          `Change to ${quoted(predicted)}`,
          settling(() => relabel(task, [suspect], predicted)),
          { look: ".soft" },
        ),
        h(
          ".row.joined.choices",
          button(
            "It is right",
            settling(() => markRight(task, suspect)),
          ),
          iconButton(
            "trash",
            "Forget",
            settling(() => forget(task, [suspect])),
          ),
        ),
      ),
    );
  }

  return {
    element,
    show(found) {
      suspects = found;
      draw();
    },
  };
}
