// The first page: every watch and task, or a welcome where there are none.

import { examplePath, get, put, Refusal, taskPath } from "../app/api.js";
import { labelsOf, sameLabel } from "../app/labels.js";
import { asName, freeName } from "../app/names.js";
import { follow, isNumberTask, refresh, state, titleOf } from "../app/state.js";
import { cameraList } from "../cameras/list.js";
import { isArchive, restore, restoreButton } from "../files/archives.js";
import { onDrop } from "../files/dropping.js";
import { teachFiles } from "../files/teaching.js";
import { latestEvents } from "../history/latest.js";
import { rangeWords, taughtValues } from "../numbers/values.js";
import { NEW_READING } from "../readings/links.js";
import { kindChoice } from "../settings/kinds.js";
import { field, form, textInput } from "../ui/controls.js";
import { fill, h, keyedList, redraw, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { labelMark, thumbnail } from "../ui/marks.js";
import { counted } from "../ui/wording.js";
import { watchList } from "../watches/list.js";

const COVERS = 3;
const LABELS_SHOWN = 6;
const STEPS = [
  ["tag", "Add labels", "The answers that it can give, such as open and closed."],
  ["camera", "Show it pictures", "From a camera, your phone or a folder. A few of each will do."],
  ["sure", "See it answer", "At once, and it says so when it does not know."],
];

export function homeView(signal) {
  const element = h(".home");
  let drawing;
  signal.addEventListener("abort", () => drawing.abort());
  follow(() => {
    redraw(element, state.tasks.size + state.watches.length > 0, (any) => {
      drawing?.abort();
      drawing = new AbortController();
      return any ? overview(drawing.signal) : welcome(drawing.signal);
    });
  }, signal);
  onDrop(element, dropped);
  return element;
}

/** A task of this title is opened. Any other gets a name of its own, however alike they are. */
async function create(text, kind = "label") {
  const title = text.replace(/\s/g, " ").trim().normalize("NFC");
  if (!title) throw new Refusal("bad_name", "Type a name for the task.");
  await refresh();
  const known = [...state.tasks.keys()].find((name) => sameLabel(titleOf(name), title));
  const stem = /[a-z]/.test(asName(title)) ? asName(title) : asName(`task ${title}`);
  const task =
    known ?? freeName(/^\d+$/.test(title) ? title : stem, (name) => state.tasks.has(name));
  if (!known) await put(taskPath(task), title === task ? { kind } : { kind, title });
  await refresh();
  location.hash = `#/tasks/${task}/teach`;
  return task;
}

async function dropped(files) {
  if (files.every(isArchive)) return restore(files.map(({ file }) => file));
  const [top] = files[0].path;
  if (!files.every(({ path }) => path[0] === top) || !files.some(({ path }) => path.length > 2)) {
    throw new Refusal(
      "bad_request",
      "Open a task first, or drop one folder that has a folder for each label.",
    );
  }
  await teachFiles(await create(top), files);
}

function newTask(name, first) {
  const typed = textInput({
    required: true,
    placeholder: "garage door",
    enterkeyhint: "go",
    "data-start": first,
  });
  const submit = h(
    first ? "button.button.primary.large" : "button.button.primary",
    first ? "Start" : "Create",
  );
  const kind = kindChoice();
  return form(
    () => create(typed.value, kind.read()),
    [
      kind.element,
      h(".row.joined", field(name, typed), submit),
      h("p.small", h("a", { href: NEW_READING }, "Or read a meter, or count free spaces")),
    ],
  );
}

function welcome(signal) {
  const steps = STEPS.map(([drawing, title, text]) =>
    h("li", h(".disc", icon(drawing)), h("div", h("h2", title), h("p.muted", text))),
  );
  return h(
    ".welcome",
    h("h1", "Teach your camera ", h("em", "what to look for")),
    h(
      "p.lead.muted",
      "It learns from a few pictures, the moment that you show them. Nothing leaves the device.",
    ),
    h(".card", newTask("Name your first task", true)),
    cameraList(signal),
    h("ol.steps", steps),
    restoreButton("Restore a backup", {}, ".quiet"),
  );
}

function overview(signal) {
  const list = h("ul.cards");
  const show = keyedList(
    list,
    (task) => task,
    (task) => (task ? taskCard(task) : h("li.card.new-task", newTask("New task", false))),
  );
  follow(() => show([...state.tasks.keys(), null]), signal);
  return [
    h("h1.unseen", "Watches and tasks"),
    watchList(() => state.watches, signal),
    latestEvents(signal),
    h("section.stack", h("h2.section", "Tasks"), list),
    cameraList(signal),
  ];
}

function taskCard(task) {
  const [covers, about] = [h(".covers", icon("photo")), h(".stack.tight")];
  const link = h("a.cover-link", { href: `#/tasks/${task}/teach` });
  const element = h("li.card.tile", covers, h(".stack.tight.words", h("h3", link), about));
  let covered;
  function update() {
    setText(link, titleOf(task));
    const { examples, model } = state.tasks.get(task);
    const labels = labelsOf(task)
      .filter(({ count }) => count)
      .map(({ label }) => label);
    const values = isNumberTask(task) ? taughtValues(task) : [];
    const range = values.length > 0 && rangeWords(task, values[0], values.at(-1));
    redraw(about, [examples, labels, range, model.state === "failed"], () => [
      h("p.small.muted", examples ? counted(examples, "example") : "No examples yet"),
      h(
        ".row.marks",
        range && labelMark(task, range),
        labels.slice(0, LABELS_SHOWN).map((label) => labelMark(task, label)),
        labels.length > LABELS_SHOWN && h("span.muted", `+${labels.length - LABELS_SHOWN}`),
        model.state === "failed" && h("span.badge.bad", "Refit failed"),
      ),
    ]);
    const shown = range ? [...new Set([values[0], values.at(-1)])] : labels;
    if (covered !== (covered = shown.join("\n")))
      showCovers(covers, task, shown).catch(() => (covered = null));
  }
  return { element, update };
}

async function showCovers(element, task, labels) {
  const firsts = labels
    .slice(0, COVERS)
    .map((label) => get(`${taskPath(task)}/examples`, { label, limit: 1 }));
  const examples = (await Promise.all(firsts)).flatMap((page) => page.examples);
  fill(
    element,
    examples.length
      ? examples.map(({ id }) => thumbnail(examplePath(task, id), ""))
      : icon("photo"),
  );
}
