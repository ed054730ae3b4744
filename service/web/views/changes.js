// A task's recent changes, each with its undo; and Ctrl+Z.

import { get, remove } from "../app/api.js";
import { changesPath, undo } from "../app/changes.js";
import { poll } from "../app/poll.js";
import { button, iconButton } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h, keyedList, redraw, setText } from "../ui/dom.js";
import { toast, undoLatest } from "../ui/toast.js";
import { counted, moment, prose } from "../ui/wording.js";

const LIST_SECONDS = 5;

export function changesButton(task, signal) {
  function onkeydown(event) {
    const typing = event.target.matches("input:not([type=checkbox], [type=radio], [type=range])");
    if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || event.shiftKey || typing) return;
    event.preventDefault();
    if (event.repeat || document.querySelector("dialog")) return;
    // Only what was just done here goes unasked. Anything earlier is chosen from the list.
    if (!undoLatest(task)) showChanges(task);
  }
  addEventListener("keydown", onkeydown, { signal });
  return button("Changes", () => void showChanges(task), {
    drawing: "undo",
    look: ".quiet.changes-button",
    "aria-label": "Recent changes",
  });
}

async function showChanges(task) {
  const closing = new AbortController();
  const [list, foot] = [h("ul.changes"), h(".row.apart")];
  const problem = h("p.problem", { role: "alert" });

  // A message in the corner would lie behind this dialog.
  const acting = (work) => async () => {
    problem.replaceChildren();
    await work().catch((error) => problem.append(...prose(error.message)));
    await load().catch(() => {});
  };

  function row({ id, time }) {
    const [words, when] = [h("p"), h("p.small.muted")];
    const erasing = iconButton(
      "trash",
      "Erase its pictures now",
      acting(() => erase(`/${id}`)),
    );
    const undoing = button(
      "Undo",
      acting(() => undo(task, id)),
    );
    function update({ summary, pictures }) {
      setText(words, summary);
      setText(when, `${moment(time)}${pictures ? ` · keeps ${counted(pictures, "picture")}` : ""}`);
      erasing.hidden = !pictures;
    }
    return { element: h("li", h("div", words, when), erasing, undoing), update };
  }

  async function erase(one) {
    const what = one ? "This change" : "These changes";
    const consequence = `${what} can then no longer be undone, and the pictures that were kept for that are erased.`;
    if (!(await confirmed("Erase now?", consequence, "Erase"))) return;
    const { pictures } = await remove(changesPath(task) + one);
    toast(`${what} can no longer be undone. Erased ${counted(pictures, "picture")}.`);
  }

  const show = keyedList(list, ({ id }) => id, row);
  async function load() {
    const { changes } = await get(changesPath(task), {}, 30);
    show(changes);
    redraw(foot, changes.length > 0, (any) => [
      h("p.small.muted", any ? "Each can be undone for a day." : "There is nothing to undo."),
      any &&
        button(
          "Erase all now",
          acting(() => erase("")),
          { look: ".quiet" },
        ),
    ]);
  }

  poll(load, LIST_SECONDS, closing.signal);
  await dialog("Recent changes", () => [problem, list, foot]);
  closing.abort();
}
