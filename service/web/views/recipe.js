// The form for a task's recipe. Its choices and limits come from the service's own schema.

import { get, post, taskPath } from "../app/api.js";
import { FIELD_NAMES } from "../app/messages.js";
import { poll } from "../app/poll.js";
import { follow, refresh, state } from "../app/state.js";
import { field, form, select } from "../parts/controls.js";
import { h, redraw } from "../parts/dom.js";
import { facts, waiting } from "../parts/marks.js";
import { toast } from "../parts/toast.js";
import { counted, percent } from "../parts/wording.js";

const RETRY_SECONDS = 5;
const FEATURES = {
  auto: "Tries ResNet-18 and edges, and keeps the mix that suits this task.",
  accurate: "Adds DINOv2. Best at telling kinds of object apart, and several times slower.",
  edges: "Shapes and digits in a fixed view. The quickest, with nothing to download.",
  pixels: "The bare pixels, as a baseline.",
  patches: "Small filters that are fitted to your pictures.",
  cnn: "Trains a small network on your pictures. Slow, and needs TensorFlow.",
};
// The keys whose defaults or sense depend on another's value, and so are cleared when it changes.
const DEPENDENT = { features: ["hidden", "epochs", "pixel_scale"], learner: ["hidden", "layers"] };

let schema = null;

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
  const { features, ...keys } = (schema["Recipe-Input"] ?? schema.Recipe).properties;
  const controls = Object.fromEntries(
    Object.entries(keys).map(([key, rules]) => [key, control(rules, recipe[key])]),
  );
  const clearAfter = (key) => () => DEPENDENT[key].forEach((other) => (controls[other].value = ""));
  controls.learner.addEventListener("change", clearAfter("learner"));
  const radios = features.enum.map((value) =>
    h(
      "label.option",
      h("input", {
        type: "radio",
        name: "features",
        value,
        checked: value === recipe.features,
        onchange: clearAfter("features"),
      }),
      h("strong", value),
      h("span.small.muted", FEATURES[value]),
    ),
  );

  async function retrain() {
    const given = Object.entries(controls).filter(([, { value }]) => value !== "");
    const wanted = Object.fromEntries(
      given.map(([key, { type, value }]) => [key, type === "number" ? Number(value) : value]),
    );
    wanted.features = element.elements.features.value;
    const receipt = await post(`${taskPath(task)}/retrain`, { recipe: wanted }).finally(refresh);
    toast(`Retrained ${task} on ${counted(receipt.examples, "example")}.`);
  }

  const advanced = Object.entries(controls).map(([key, input]) =>
    field(FIELD_NAMES[key] ?? key, input),
  );
  const element = form(
    retrain,
    [
      h("fieldset.options", h("legend.unseen", "Features"), radios),
      h("details", h("summary", "Learner and its settings"), h(".fields", advanced)),
    ],
    [h("button.button.primary", "Save and retrain")],
  );
  return element;
}

function control(rules, value) {
  if (rules.enum) return select(rules.enum, value);
  const { type, minimum, maximum } = rules.anyOf?.[0] ?? rules;
  return h("input", {
    type: "number",
    value,
    min: minimum,
    max: maximum,
    step: type === "integer" ? 1 : "any",
    placeholder: "default",
  });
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
