// One row for each label: its count, its confidence bar, and the button that teaches it.

import { change, Change, knownWords } from "../app/changes.js";
import { addLabel, colourOf, isFixedLabel, labelsOf, removeLabel } from "../app/labels.js";
import { isFlawTask, refresh } from "../app/state.js";
import { onDrop } from "../files/dropping.js";
import { pickFiles, withPath } from "../files/picking.js";
import { teachFiles } from "../files/teaching.js";
import { form, iconButton, textInput } from "../ui/controls.js";
import { h, keyedList, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { bar } from "../ui/marks.js";
import { complain } from "../ui/toast.js";
import { counted, percent } from "../ui/wording.js";
import { onPressOrHold } from "./hold.js";
import { renameLabel } from "./rename-label.js";

const BURST_GAP_MS = 200;
// A button that is stuck down must not fill the disk.
const LONGEST_BURST = 200;

export function labelRows(live) {
  const list = h("ul.labels", { "aria-label": "Labels" });
  const show = keyedList(
    list,
    ({ label }) => label,
    ({ label }) => row(live, label),
  );
  const typed = textInput({
    "aria-label": "New label",
    enterkeyhint: "enter",
    "data-start": !labelsOf(live.task).length,
  });
  function add() {
    addLabel(live.task, typed.value).catch(complain);
    typed.value = "";
    typed.focus();
  }
  live.follow(() => {
    const labels = labelsOf(live.task);
    show(labels);
    typed.placeholder = isFlawTask(live.task)
      ? "A kind of flaw"
      : (["A label, such as open", "Another, such as closed"][labels.length] ?? "Another label");
  });
  const adding = form(add, h(".row.joined", typed, h("button.button", icon("plus"), "Add label")));
  return [list, adding];
}

function row(live, label) {
  const { task } = live;
  const [count, share, meter] = [h("span.muted.figure"), h("span.figure.share"), bar(0)];
  const words = h("span", "Teach");
  const teach = h("button.button.soft.teach", { "aria-label": `Teach ${label}` }, words);
  const addFiles = async () => {
    const files = await pickFiles({ accept: "image/*", multiple: true });
    if (files.length) teachFiles(task, files.map(withPath), { label, region: live.region });
  };
  const drop = iconButton("close", `Remove ${label}`, () => removeLabel(task, label));
  const renaming = { title: `Rename ${label}`, onclick: () => renameLabel(task, label) };
  const text = h("strong", h("bdi", label));
  const name = isFixedLabel(task, label)
    ? h(".name", text)
    : h("button.name", renaming, text, icon("edit"));
  const element = h(
    "li.label",
    h(".about", name, share, meter, count),
    drop,
    iconButton("upload", `Add pictures of ${label}`, addFiles),
    teach,
  );

  async function teachOne() {
    if (!live.choice) return addFiles();
    teach.setAttribute("aria-busy", "true");
    const known = (receipt) => knownWords(receipt?.status === "duplicate" ? 1 : 0);
    const send = (options) => live.teach(label, undefined, options);
    await change(task, send, (receipt) => ({ also: known(receipt) })).finally(() =>
      teach.removeAttribute("aria-busy"),
    );
  }

  async function record(isHeld) {
    const group = `burst-${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 6)}`;
    const [made, receipts] = [new Change(task), []];
    let failure;
    teach.classList.add("recording");
    try {
      while (isHeld() && receipts.length < LONGEST_BURST) {
        const gap = new Promise((resume) => setTimeout(resume, BURST_GAP_MS));
        receipts.push(await live.teach(label, group, made.options()));
        setText(words, `${receipts.length}`);
        await gap;
      }
    } catch (error) {
      failure = error;
    }
    teach.classList.remove("recording");
    setText(words, "Teach");
    const known = receipts.filter(({ status }) => status === "duplicate").length;
    await Promise.all([refresh(), made.report({ also: knownWords(known), error: failure })]);
  }

  onPressOrHold(
    teach,
    () => teachOne().catch(complain),
    (isHeld) => live.moving && Boolean(record(isHeld).catch(complain)),
  );
  onDrop(element, (files) => teachFiles(task, files, { label, region: live.region }));

  function update(entry) {
    const { scores = {}, verdict, label: best } = live.answer ?? {};
    const chance = Object.hasOwn(scores, label) ? scores[label] : null;
    element.style.setProperty("--colour", colourOf(task, label));
    element.classList.toggle("doubted", verdict === "unknown");
    element.classList.toggle("best", best === label && verdict !== "unknown");
    meter.style.setProperty("--share", chance ?? 0);
    setText(share, chance === null ? "" : percent(chance));
    setText(count, counted(entry.count, "example"));
    drop.hidden = entry.count > 0 || isFixedLabel(task, label);
  }
  return { element, update };
}
