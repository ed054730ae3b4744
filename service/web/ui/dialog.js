// Questions that hold the page until they are answered.

import { button, form, iconButton } from "./controls.js";
import { h } from "./dom.js";

/** `draw(close)` gives the content. Resolves to what `close` is given, or undefined if cancelled. */
export function dialog(title, draw, look = "") {
  return new Promise((resolve) => {
    function close(answer) {
      element.close();
      element.remove();
      resolve(answer);
    }
    const heading = h(
      "header.row.apart",
      h("h2", title),
      iconButton("close", "Close", () => close()),
    );
    const element = h(
      `dialog${look}`,
      {
        "aria-label": title,
        onclose: () => close(),
        onmousedown: (event) => event.target === element && close(),
      },
      h(".stack", heading, draw(close)),
    );
    document.body.append(element);
    element.showModal();
  });
}

export const confirmed = (title, consequence, verb) =>
  dialog(title, (close) =>
    form(() => close(true), h("p", consequence), [
      h("button.button.danger.primary", verb),
      button("Cancel", () => close(), { autofocus: true }),
    ]),
  );

/** `choices` are pairs of a button's text and its answer. The first is the usual one. */
export const choose = (title, question, choices) =>
  dialog(title, (close) => [
    h("p", question),
    h(
      ".row",
      choices.map(([text, answer], place) =>
        button(text, () => close(answer), place ? {} : { look: ".primary", autofocus: true }),
      ),
    ),
  ]);

addEventListener("hashchange", () => {
  for (const open of document.querySelectorAll("dialog")) open.close();
});
