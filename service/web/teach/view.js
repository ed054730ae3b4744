// The Teach tab: a live picture, the task's answer, and its labels.

import { isFlawTask, isNumberTask, watchesAsking } from "../app/state.js";
import { isArchive } from "../files/archives.js";
import { onDrop } from "../files/dropping.js";
import { pickFiles, withPath } from "../files/picking.js";
import { teachFiles } from "../files/teaching.js";
import { valueRows } from "../numbers/teach.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { watchList } from "../watches/list.js";
import { answer } from "./answer.js";
import { labelRows } from "./label-rows.js";
import { Live } from "./live.js";
import { stage } from "./stage.js";

export function teachView(task, signal, watch) {
  const live = new Live(task, signal);
  live.begin(watch);
  const teachAll = (files) => teachFiles(task, files, { region: live.region });
  async function addFolder() {
    const files = await pickFiles({ webkitdirectory: true });
    if (files.length) teachAll(files.map(withPath));
  }
  const hint = h("p.small.muted");
  live.follow(() => {
    if (isNumberTask(task))
      return void (hint.textContent =
        "A CSV of file and value, or the folders' names, give values.");
    // A burst shows one part, and a flaw task needs many.
    hint.textContent =
      live.moving && !isFlawTask(task)
        ? "Hold a Teach button to record a burst."
        : "Each folder's name becomes a label.";
  });
  const element = h(
    ".teach-view",
    stage(live),
    h(
      "section.card.stack.lessons",
      { "aria-label": "Answer and labels" },
      answer(live),
      isNumberTask(task) ? valueRows(live) : labelRows(live),
      h(
        ".row.apart.joined.foot",
        hint,
        button("Add folders", addFolder, { drawing: "folder", look: ".quiet" }),
      ),
    ),
    watchList(() => watchesAsking(task), signal, { compact: true }),
  );
  onDrop(element, (files) => {
    const [{ path, file }] = files;
    const one = files.length === 1 && path.length === 1 && !isArchive(files[0]);
    return one ? live.choose({ kind: "photo" }, file) : teachAll(files);
  });
  return element;
}
