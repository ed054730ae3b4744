// What became of the files that were not taught. It stays in the corner until it is closed.

import { iconButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { number, prose } from "../ui/wording.js";

const MOST_LISTED = 200;

/** `draw(close)` gives the content. */
export function showOutcome(title, draw) {
  const close = () => panel.remove();
  const panel = h(
    "section.card.outcome",
    { role: "status" },
    h("header.row.apart.joined", h("h2", title), iconButton("close", "Close this list", close)),
    draw(close),
  );
  // One that offers a way on is not pushed out by the next.
  for (const old of document.querySelectorAll(".outcome:not(:has(> .button))")) old.remove();
  document.getElementById("jobs").append(panel);
}

/** `entries` are pairs of a file's name and, if there is one, the reason. */
export function fileList(title, entries, open = false) {
  const rows = entries
    .slice(0, MOST_LISTED)
    .map(([name, reason]) =>
      h("li", h("strong", h("bdi", name)), reason && h("p.muted", prose(reason))),
    );
  const more = entries.length - rows.length;
  return (
    entries.length > 0 &&
    h(
      "details.small",
      { open },
      h("summary", `${title} (${number(entries.length)})`),
      h("ul", rows, more > 0 && h("li", `and ${number(more)} more`)),
    )
  );
}
