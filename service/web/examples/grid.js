// A page of examples to select from. It is one stop for Tab, and arrow keys move within it.

import { examplePath } from "../app/api.js";
import { iconButton } from "../ui/controls.js";
import { h, keyedList, redraw } from "../ui/dom.js";
import { labelMark, thumbnail } from "../ui/marks.js";
import { moment } from "../ui/wording.js";
import { showExample } from "./example.js";

/** It keeps `selected`, a map from id to example, and then calls `changed`. */
export function exampleGrid(task, selected, changed) {
  let examples = [];
  let anchor = null;
  const element = h("ul.grid", {
    "aria-label": "Examples",
    onkeydown,
    onfocusin: ({ target }) => holdTabStop(target.closest("li")),
  });
  const boxes = () => [...element.querySelectorAll("input")];
  // An id can come back with another picture, and then with another time.
  const showRows = keyedList(element, ({ id, time }) => `${id} ${time}`, tile);

  function tile({ id }) {
    const box = h("input", {
      type: "checkbox",
      onclick: (event) => select(id, box.checked, event.shiftKey),
    });
    const caption = h(".caption");
    const open = iconButton("expand", "Open", async () => {
      if ((await showExample(task, id)) && selected.delete(id)) changed();
    });
    const update = ({ label, time }) => {
      box.setAttribute("aria-label", `${label}, ${moment(time)}`);
      redraw(caption, label, () => labelMark(task, label));
    };
    return {
      element: h("li", h("label", thumbnail(examplePath(task, id), ""), box), caption, open),
      update,
    };
  }

  function select(id, on, asRange) {
    const [here, there] = [id, anchor].map((wanted) =>
      examples.findIndex((example) => example.id === wanted),
    );
    const from = asRange && there >= 0 ? there : here;
    for (const example of examples.slice(Math.min(from, here), Math.max(from, here) + 1)) {
      if (on) selected.set(example.id, example);
      else selected.delete(example.id);
    }
    anchor = id;
    changed();
  }

  function holdTabStop(holder) {
    for (const control of element.querySelectorAll("input, button"))
      control.tabIndex = holder.contains(control) ? 0 : -1;
  }

  function onkeydown(event) {
    const columns = getComputedStyle(element).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    boxes()[[...element.children].indexOf(event.target.closest("li")) + step]?.focus();
  }

  return {
    element,
    show(page) {
      examples = page;
      for (const example of page) if (selected.has(example.id)) selected.set(example.id, example);
      showRows(page);
      if (page.length) holdTabStop(element.querySelector("li:focus-within") ?? element.firstChild);
    },
    mark: () => boxes().forEach((box, place) => (box.checked = selected.has(examples[place].id))),
    selectPage() {
      for (const example of examples) selected.set(example.id, example);
      changed();
    },
  };
}
