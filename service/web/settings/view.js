// A task's title, region, sensitivity and recipe, its backup, and its end.

import { getFile, remove, taskPath } from "../app/api.js";
import { setOptions } from "../app/changes.js";
import {
  follow,
  isFlawTask,
  isNumberTask,
  refresh,
  state,
  titleOf,
  watchesAsking,
} from "../app/state.js";
import { downloadLink, restoreButton } from "../files/archives.js";
import { scaleRow } from "../numbers/scale.js";
import { poolCard } from "../pools/pool.js";
import { regionWords } from "../teach/region.js";
import { button, field, form, textInput } from "../ui/controls.js";
import { confirmed } from "../ui/dialog.js";
import { h, redraw, setText } from "../ui/dom.js";
import { complain, toast } from "../ui/toast.js";
import { counted } from "../ui/wording.js";
import { kindForm } from "./kinds.js";
import { recipeCard } from "./recipe.js";

export function settingsView(task, signal) {
  return h(
    ".columns",
    h(
      ".stack",
      basics(task, signal),
      sensitivity(task, signal),
      !isFlawTask(task) && poolCard(task, signal),
    ),
    h(
      ".stack",
      !isFlawTask(task) && recipeCard(task, signal),
      backup(task),
      modelFile(task, signal),
      deletion(task),
    ),
  );
}

function basics(task, signal) {
  const [typed, region] = [textInput({ value: titleOf(task) }), h(".row.apart.joined")];
  follow(() => {
    redraw(region, state.tasks.get(task)?.region, (part) => [
      h(
        "p.small.muted",
        part ? `Only its region counts: ${regionWords(part)}.` : "The whole of a picture counts.",
      ),
      part && button("Clear region", () => setOptions(task, { region: null })),
    ]);
  }, signal);
  return h(
    "section.card.stack",
    form(
      () => setOptions(task, { title: typed.value }),
      [
        h(".row.joined", field("Title", typed), h("button.button", "Save title")),
        h("p.small.muted", "Topics and programs know it as ", h("code", task), "."),
      ],
    ),
    region,
    isNumberTask(task) && scaleRow(task, signal),
    kindForm(task),
  );
}

function sensitivity(task, signal) {
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.05,
    oninput: describe,
    onchange: save,
  });
  const [words, flaws] = [h("output.badge"), isFlawTask(task)];
  let saving = Promise.resolve();
  let unsaved = 0;

  function describe() {
    const value = Number(slider.value);
    const name =
      value === 0 && !flaws
        ? "never"
        : value < 0.5
          ? "less often"
          : value === 0.5
            ? "usual"
            : "more often";
    setText(words, unsaved ? "Saving…" : `${value.toFixed(2)}, ${name}`);
    slider.setAttribute("aria-valuetext", words.textContent);
  }

  // In turn, as an arrow key that is held sends many.
  function save() {
    const sent = { sensitivity: Number(slider.value) };
    const send = () => setOptions(task, sent).catch(complain);
    unsaved++;
    describe();
    saving = saving
      .then(send)
      .then(refresh)
      .then(() => {
        unsaved--;
        show();
      });
  }

  /** The device's value, which after a refusal is the old one. */
  function show() {
    if (!unsaved && !slider.matches(":active")) slider.value = state.tasks.get(task)?.sensitivity;
    describe();
  }

  follow(show, signal);
  const hint = flaws
    ? "Raise it if flawed parts pass. Lower it if good ones fail. The default is 0.5."
    : "Raise it if strange pictures get a label. Lower it if ordinary ones are called unknown. The default is 0.5.";
  return h(
    "section.card.stack",
    h(".row.apart", h("h2", "Sensitivity"), words),
    field(`How readily a ${flaws ? "part is flawed" : "picture is unknown"}`, slider, hint),
  );
}

const backup = (task) =>
  h(
    "section.card.stack",
    h("h2", "Backup"),
    h(
      "p.muted",
      "One zip with a folder of pictures for each label, the recipe and the watches. A backup or any zip of label folders can be added to this task.",
    ),
    h(".row", downloadLink("Download", task), restoreButton("Add from a zip", { task })),
  );

function modelFile(task, signal) {
  // Not a link, since a browser would not show why a task is refused.
  async function save() {
    const href = URL.createObjectURL(await getFile(`${taskPath(task)}/model.onnx`));
    h("a", { href, download: `${task}.onnx` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const card = h(
    "section.card.stack",
    h("h2", "Use it elsewhere"),
    h(
      "p.muted",
      "One ONNX file that gives a picture the same label in another program. It cannot learn, or say “unknown”.",
    ),
    h(".row", button("Save as ONNX", save, { drawing: "download" })),
  );
  follow(() => (card.hidden = state.tasks.get(task)?.kind !== "label"), signal);
  return card;
}

function deletion(task) {
  async function erase() {
    const [title, watches] = [titleOf(task), watchesAsking(task).length];
    const also = watches
      ? ` It is used by ${watches === 1 ? "a watch" : `${watches} watches`}. To start afresh with the same settings, forget them all under Examples.`
      : "";
    const { examples, pool } = state.tasks.get(task);
    const what = pool ? "its own examples, here and in its pool" : counted(examples, "example");
    const consequence = `This erases ${what}, and cannot be undone.${also}`;
    if (!(await confirmed(`Delete ${title}?`, consequence, "Delete"))) return;
    await remove(taskPath(task));
    location.hash = "#/";
    await refresh();
    toast(`Deleted ${title}.`);
  }
  const about = h("div", h("h2", "Delete this task"), h("p.muted", "With all of its examples."));
  return h(
    "section.card.row.apart",
    about,
    button("Delete task", erase, { drawing: "trash", look: ".danger" }),
  );
}
