// The recent changes of the tasks on view, each with its undo; and Ctrl+Z.

import { get, remove } from "../app/api.js";
import { changesPath, joined, undo } from "../app/changes.js";
import { poll } from "../app/poll.js";
import { button, iconButton } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { h, keyedList, redraw, setText } from "../ui/dom.js";
import { toast, undoLatest } from "../ui/toast.js";
import { counted, moment, prose } from "../ui/wording.js";

const LIST_SECONDS = 5;

export function changesButton(tasks, signal) {
  function onkeydown(event) {
    const typing = event.target.matches("input:not([type=checkbox], [type=radio], [type=range])");
    if (event.key !== "z" || !(event.ctrlKey || event.metaKey) || event.shiftKey || typing) return;
    event.preventDefault();
    if (event.repeat || document.querySelector("dialog")) return;
    // Only what was just done here goes unasked. Anything earlier is chosen from the list.
    if (!undoLatest(tasks)) showChanges(tasks);
  }
  addEventListener("keydown", onkeydown, { signal });
  return button("Changes", () => void showChanges(tasks), {
    drawing: "undo",
    look: ".quiet.changes-button",
    "aria-label": "Recent changes",
  });
}

const picturesOf = (changes) => changes.reduce((sum, { pictures }) => sum + pictures, 0);

/** Newest first. The shares that several tasks have in one change are listed as one. */
async function changesOf(tasks) {
  const ofTask = async (task) =>
    (await get(changesPath(task), {}, 30)).changes.map((share) => ({ ...share, task }));
  const byId = new Map();
  for (const share of (await Promise.all(tasks.map(ofTask))).flat())
    byId.set(share.id, [...(byId.get(share.id) ?? []), share]);
  const whole = (shares) => ({
    ...shares[0],
    owners: shares.map(({ task }) => task),
    summary: joined(shares.map(({ summary }) => summary)),
    pictures: picturesOf(shares),
  });
  return [...byId.values()].map(whole).sort((one, other) => other.time - one.time);
}

async function showChanges(tasks) {
  const closing = new AbortController();
  const [list, foot] = [h("ul.changes"), h(".row.apart")];
  const problem = h("p.problem", { role: "alert" });

  // A message in the corner would lie behind this dialog.
  const acting = (work) => async () => {
    problem.replaceChildren();
    await work().catch((error) => problem.append(...prose(error.message)));
    await load().catch(() => {});
  };

  function row({ id, time, owners }) {
    const [words, when] = [h("p"), h("p.small.muted")];
    const erasing = iconButton(
      "trash",
      "Erase its pictures now",
      acting(() => erase(owners, `/${id}`)),
    );
    const undoing = button(
      "Undo",
      acting(() => undo(owners, id)),
    );
    function update({ summary, pictures, owners: latest }) {
      owners = latest;
      setText(words, summary);
      setText(
        when,
        `${moment(time, "medium")}${pictures ? ` · keeps ${counted(pictures, "picture")}` : ""}`,
      );
      erasing.hidden = !pictures;
    }
    return { element: h("li", h("div", words, when), erasing, undoing), update };
  }

  async function erase(owners, one) {
    const what = one ? "This change" : "These changes";
    const consequence = `${what} can then no longer be undone, and the pictures that were kept for that are erased.`;
    if (!(await confirmed("Erase now?", consequence, "Erase"))) return;
    const replies = await Promise.all(owners.map((task) => remove(changesPath(task) + one)));
    const pictures = picturesOf(replies);
    toast(`${what} can no longer be undone. Erased ${counted(pictures, "picture")}.`);
  }

  const show = keyedList(list, ({ id }) => id, row);
  async function load() {
    const changes = await changesOf(tasks);
    show(changes);
    redraw(foot, changes.length > 0, (any) => [
      h("p.small.muted", any ? "Each can be undone for a day." : "There is nothing to undo."),
      any &&
        button(
          "Erase all now",
          acting(() => erase(tasks, "")),
          { look: ".quiet" },
        ),
    ]);
  }

  poll(load, LIST_SECONDS, closing.signal);
  await dialog("Recent changes", () => [problem, list, foot]);
  closing.abort();
}
