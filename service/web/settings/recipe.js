// The form for a task's recipe. Its choices and limits come from the service's own schema.

import { get, post, taskPath } from "../app/api.js";
import { change } from "../app/changes.js";
import { FIELD_NAMES } from "../app/messages.js";
import { poll } from "../app/poll.js";
import { follow, isNumberTask, refresh, state, titleOf } from "../app/state.js";
import { button, field, form, numberInput, numberOf, select } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, redraw } from "../ui/dom.js";
import { facts, waiting } from "../ui/marks.js";
import { toast } from "../ui/toast.js";
import { counted, number, percent } from "../ui/wording.js";

const RETRY_SECONDS = 5;
// Each value's name, and what it is for.
const CHOICES = {
  features: {
    auto: [
      "Automatic",
      "Tries a trained network and edges, and keeps the mix that suits this task.",
    ],
    accurate: [
      "Accurate",
      "Adds a larger network. Best at telling kinds of object apart, and slower.",
    ],
    edges: ["Edges", "Shapes and digits in a fixed view. The quickest, with nothing to download."],
    pixels: ["Pixels", "The bare pixels, as a baseline."],
    patches: ["Patches", "Small filters that are fitted to your pictures."],
    cnn: ["CNN", "Trains a small network on your pictures. Slow, and needs TensorFlow."],
  },
  learner: {
    elm: [
      "One layer (ELM)",
      "Learns and forgets each picture at once. Right for nearly every task.",
    ],
    telm: ["Two layers (TELM)", "Fits a second layer. A new picture counts only after a refit."],
    "deep-elm": [
      "A stack (Deep ELM)",
      "Several in a row. The slowest, and a new picture counts only after a refit.",
    ],
  },
  input_weights: {
    random: ["Random", "Each unit looks at everything."],
    ciw: ["From examples (CIW)", "Each unit is made from one label's examples. Needs refits."],
    rf: ["Random patches (RF)", "Each unit looks at one rectangle. Only for Pixels."],
    "rf-ciw": [
      "Patches of examples (RF-CIW)",
      "Both at once, and the best for digits. Only for Pixels, and needs refits.",
    ],
  },
  activation: {
    relu: ["ReLU", "How a unit responds. This one passes what is above zero."],
    sigmoid: ["Sigmoid", "How a unit responds. This one is a gentle S-curve."],
    tanh: ["Tanh", "How a unit responds. This one is a steeper S-curve."],
  },
};
const NUMBERS = {
  hidden: "More can tell more apart, and take more memory. With 0 there is no layer.",
  layers: "How many stand in the stack. The default is 3.",
  ridge: "More makes it less swayed by single pictures. By default it is chosen for you.",
  pixel_scale: "The value of a white pixel.",
  epochs: "How often the network goes through the examples. The default is 10.",
  seed: "Another number draws other random weights.",
};
// A key that is not here always applies.
const APPLIES = {
  layers: ({ learner }) => learner === "deep-elm",
  epochs: ({ features }) => features === "cnn",
  pixel_scale: ({ features }) => ["pixels", "patches", "cnn"].includes(features),
};
// The keys whose defaults or sense depend on another's value, and so are cleared when it changes.
const DEPENDENT = { features: ["hidden", "epochs", "pixel_scale"], learner: ["hidden", "layers"] };
// The choices that can learn a number.
const FOR_NUMBERS = {
  features: ["auto", "accurate", "edges"],
  learner: ["elm"],
  input_weights: ["random"],
};

let schema = null;

/** A task of the first release leaves its network for good, so that is asked about. */
export function mayRetrain(task) {
  const consequence =
    "Its examples stay, but some of its answers may change. Only a backup brings the old ones back.";
  const isOlder = state.tasks.get(task)?.model.upgrade;
  return !isOlder || confirmed("Retrain this older task?", consequence, "Retrain it");
}

export function recipeCard(task, signal) {
  const [editor, chosen] = [h("div"), h("div")];
  function draw() {
    const status = state.tasks.get(task);
    if (!status) return;
    redraw(editor, schema && status.recipe, (recipe) =>
      recipe ? recipeForm(task, recipe) : waiting("Loading…"),
    );
    redraw(chosen, status.model.settings, (settings) => settings && choices(settings));
  }
  async function load() {
    schema ??= (await get("openapi.json")).components.schemas;
    draw();
  }
  poll(load, RETRY_SECONDS, signal);
  follow(draw, signal);
  const about = h(
    "p.muted",
    "How it looks at pictures. A new recipe learns from the same examples, and the old one answers meanwhile.",
  );
  return h("section.card.stack", h(".stack.tight", h("h2", "Recipe"), about), editor, chosen);
}

function recipeForm(task, recipe) {
  const { properties } = schema["Recipe-Input"] ?? schema.Recipe;
  // The schema is in alphabetical order, and the recipe has the features first.
  const fields = Object.keys(recipe).map((key) => {
    const only = isNumberTask(task) && FOR_NUMBERS[key];
    const rules = only ? { ...properties[key], enum: only } : properties[key];
    const make = key === "features" ? radios : rules.enum ? menu : numberField;
    return { key, rules, ...make(key, rules) };
  });
  const read = () => Object.fromEntries(fields.map(({ key, get }) => [key, get()]));

  function show(values) {
    for (const { key, set, element } of fields) {
      set(values[key] ?? null);
      element.hidden = APPLIES[key]?.(values) === false;
    }
  }

  function changed(key) {
    const cleared = (DEPENDENT[key] ?? []).map((other) => [other, null]);
    show({ ...read(), ...Object.fromEntries(cleared) });
  }

  function reset() {
    show(Object.fromEntries(fields.map(({ key, rules }) => [key, rules.enum && rules.default])));
    toast("These are the defaults. Save and retrain to use them.");
  }

  async function retrain() {
    if (!(await mayRetrain(task))) return;
    const send = (options) => post(`${taskPath(task)}/retrain`, { recipe: read() }, {}, options);
    const said = (receipt) => ({
      also: receipt && `Retrained ${titleOf(task)} on ${counted(receipt.examples, "example")}.`,
    });
    await change(task, send, said).finally(refresh);
  }

  for (const { key, rules, element } of fields)
    if (rules.enum) element.addEventListener("change", () => changed(key));
  show(recipe);
  const [features, ...advanced] = fields.map(({ element }) => element);
  return form(
    retrain,
    [features, h("details", h("summary", "Learner and its settings"), h(".fields.wide", advanced))],
    [h("button.button.primary", "Save and retrain"), button("Reset to defaults", reset)],
  );
}

// Each kind of field gives `{element, get(), set(value)}`. Null stands for the default.

function wordsFor(key, rules, value) {
  const [name, about] = CHOICES[key]?.[value] ?? [value, rules.description ?? ""];
  return [value === rules.default ? `${name}, the default` : name, about];
}

function radios(key, rules) {
  const inputs = rules.enum.map((value) => h("input", { type: "radio", name: key, value }));
  const options = inputs.map((input) => {
    const [name, about] = wordsFor(key, rules, input.value);
    return h("label.option", input, h("strong", name), h("span.small.muted", about));
  });
  return {
    element: h("fieldset.options", h("legend.unseen", FIELD_NAMES[key]), options),
    get: () => inputs.find(({ checked }) => checked)?.value,
    set: (value) => inputs.forEach((input) => (input.checked = input.value === value)),
  };
}

function menu(key, rules) {
  const input = select(rules.enum.map((value) => [value, wordsFor(key, rules, value)[0]]));
  const about = h("span");
  function set(value) {
    input.value = value;
    about.textContent = wordsFor(key, rules, value)[1];
  }
  return {
    element: field(FIELD_NAMES[key] ?? rules.title, input, about),
    get: () => input.value,
    set,
  };
}

function numberField(key, rules) {
  const { type, minimum: min, maximum: max } = rules.anyOf?.[0] ?? rules;
  const step = type === "integer" ? 1 : "any";
  const input = numberInput({ min, max, step, placeholder: "Default" });
  const usual = rules.default == null ? "" : ` The default is ${number(rules.default)}.`;
  return {
    element: field(
      FIELD_NAMES[key] ?? rules.title,
      input,
      `${NUMBERS[key] ?? rules.description}${usual}`,
    ),
    get: () => numberOf(input),
    set: (value) => (input.value = value),
  };
}

function choices({ mix, ridge, examples }) {
  const shares = Object.entries(mix).map(([block, share]) => `${block} ${percent(share)}`);
  return h(
    ".stack.tight.foot",
    h("h3", `What it chose, from ${counted(examples, "example")}`),
    facts([
      ["Features", shares.join(", ")],
      ["Ridge", `${Number(ridge.toPrecision(2))}`],
    ]),
  );
}
