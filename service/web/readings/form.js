// Making a watch that reads a meter or counts, and changing its parts.

import { post, put, Refusal, taskPath, watchPath } from "../app/api.js";
import { labelsPath } from "../app/labels.js";
import { checkedName } from "../app/names.js";
import { refresh, state, watchNamed } from "../app/state.js";
import { field, form, select, textInput } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { changedKeys, watchSaver } from "../watches/saving.js";
import { partsEditor } from "./drawing.js";
import { countFields, meterFields } from "./fields.js";
import { readingLink } from "./links.js";
import { livePicture } from "./picture.js";
import { assignTasks } from "./tasks.js";

const KINDS = [
  ["digits", "A meter"],
  ["count", "A count"],
];
const PACE = { interval: 10, hold: 2 };

/** Without `status`, a new watch is made. */
export function readingForm(status, signal) {
  const { parts = [], reading = {} } = status ?? {};
  const name = textInput({ required: true, placeholder: "water" });
  const kind = select(KINDS, reading.kind ?? "digits");
  const sources = select(
    state.sources.map(({ source }) => source),
    status?.source,
  );
  const fields = { digits: meterFields(reading), count: countFields(reading, !status) };
  const editor = partsEditor(parts, () => kind.value === "digits");
  const [stage, own] = [h(".stack"), h("div")];
  const first = h(
    ".fields",
    { hidden: Boolean(status) },
    field("It reads", kind),
    field("Source", sources),
  );
  let viewing;
  // What this form has sent is its own, though the reply may have been lost.
  const [sentWatches, sentTasks] = [new Set(), new Set()];
  const read = () => ({ reading: fields[kind.value].read(), parts: editor.read() });
  const [untouched, saveChanges] = status ? [read(), watchSaver(status.watch)] : [];

  function showSource() {
    const focused = document.activeElement === sources;
    viewing?.abort();
    viewing = new AbortController();
    const picture = livePicture(status?.source ?? sources.value, editor.overlay, viewing.signal);
    picture.element.prepend(first);
    picture.element.append(editor.tools);
    fill(stage, picture.element);
    if (focused) sources.focus();
  }

  function showKind() {
    fill(own, fields[kind.value].element);
    editor.draw();
  }

  async function save() {
    const watch = status?.watch ?? checkedName(name.value);
    const { reading, parts: drawn } = read();
    if (!drawn.length) throw new Refusal("bad_region", "Draw the parts on the picture first.");
    const labels = !status && reading.kind === "count" ? fields.count.labels() : [];
    await refresh();
    if (!status && !sentWatches.has(watch) && watchNamed(watch))
      throw new Refusal("bad_name", `There is a watch ${watch} already.`);
    const { task, parts, wanted } = assignTasks(watch, reading, drawn, status?.task, sentTasks);
    // The watch first: if that is refused, no task is left behind.
    if (status) await saveChanges(changedKeys({ reading, parts }, untouched));
    else {
      sentWatches.add(watch);
      await put(watchPath(watch), { task, source: sources.value, ...PACE, reading, parts });
    }
    for (const [each, options] of wanted) {
      sentTasks.add(each);
      await put(taskPath(each), options);
    }
    for (const label of labels) await post(labelsPath(task), { label });
    await refresh();
    location.hash = readingLink(watch);
  }

  signal.addEventListener("abort", () => viewing.abort());
  // Forty boxes are too much work to lose to a reload.
  const atFirst = JSON.stringify(editor.read());
  const warn = (event) => JSON.stringify(editor.read()) !== atFirst && event.preventDefault();
  addEventListener("beforeunload", warn, { signal });
  [sources.onchange, kind.onchange] = [showSource, showKind];
  showSource();
  showKind();
  const back = h("a.button", { href: status ? readingLink(status.watch) : "#/" }, "Cancel");
  return h(
    ".teach-view.reading-view",
    stage,
    h(
      ".card",
      form(
        save,
        [!status && field("Name", name), own],
        [h("button.button.primary", "Save watch"), back],
      ),
    ),
  );
}
