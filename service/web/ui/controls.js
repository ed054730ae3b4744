// Buttons and form fields.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { complain } from "./toast.js";
import { prose } from "./wording.js";

/** It takes no second press while `action` runs, and a failure is shown. `look` is classes. */
export function button(text, action, { look = "", drawing, ...attributes } = {}) {
  async function onclick(event) {
    if (element.getAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    try {
      await action(event);
    } catch (error) {
      complain(error);
    } finally {
      element.removeAttribute("aria-busy");
    }
  }
  const element = h(
    `button.button${look}`,
    { type: "button", onclick, ...attributes },
    drawing && icon(drawing),
    text && h("span", text),
  );
  return element;
}

export const iconButton = (drawing, name, action, look = ".quiet") =>
  button("", action, { drawing, look: `.square${look}`, "aria-label": name, title: name });

/** One of a row, of which one is pressed. */
export const chip = (content, pressed, action) =>
  h("button.chip", { type: "button", "aria-pressed": `${pressed}`, onclick: action }, content);

let fields = 0;

export function field(name, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    ".field",
    h("label", { for: control.id }, name),
    control,
    hint && h("p.small.muted", { id: `${control.id}-hint` }, hint),
  );
}

/** `choices` are values, or pairs of a value and its name. */
export function select(choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    pairs.map(([value, name]) => h("option", { value, selected: value === chosen }, name)),
  );
}

export const textInput = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });

/** A phone's keypad for decimals has no minus sign, so it is only for what cannot be negative. */
export const numberInput = (attributes) =>
  h("input", {
    type: "number",
    step: "any",
    inputmode: attributes.min >= 0 && "decimal",
    ...attributes,
  });

export const numberOf = (input) => (input.value === "" ? null : Number(input.value));

/** A form that shows a refusal of `submit` below `fields`, and above `buttons`. */
export function form(submit, fields, buttons) {
  const problem = h("p.problem", { role: "alert" });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    problem.replaceChildren();
    event.submitter?.setAttribute("aria-busy", "true");
    try {
      await submit();
    } catch (error) {
      problem.append(...prose(error.message));
    } finally {
      busy = false;
      event.submitter?.removeAttribute("aria-busy");
    }
  }
  const element = h("form.stack", { onsubmit }, fields, problem, buttons && h(".row", buttons));
  // A browser cannot point at a field that is folded away, and then says nothing.
  const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");
  element.addEventListener("invalid", unfold, true);
  return element;
}
