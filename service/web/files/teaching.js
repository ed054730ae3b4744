// Teaching many files, where one bad file must not stop the rest.

import { examplePath, patch, post, Refusal } from "../app/api.js";
import { Change, knownWords, teach, unlessGone } from "../app/changes.js";
import { sameLabel, tidyLabel } from "../app/labels.js";
import { isNumberTask, state } from "../app/state.js";
import { WHOLE } from "../teach/region.js";
import { button } from "../ui/controls.js";
import { choose } from "../ui/dialog.js";
import { runJob, runStep } from "../ui/job.js";
import { pickLabel } from "../ui/label-picker.js";
import { complain } from "../ui/toast.js";
import { counted, quoted } from "../ui/wording.js";
import { isArchive, restore } from "./archives.js";
import { fileList, showOutcome } from "./outcome.js";

// The refusals that are about one file. Any other would only repeat itself.
const OF_ONE_FILE =
  /_picture$|^(too_large|missing_extra|id_conflict|bad_label|bad_request|bad_region|unreadable)$/;
// The device hangs up on a larger one, which a browser cannot tell from its being away.
const MOST_BYTES = 32 * 2 ** 20;

const nameOf = ({ path }) => path.join("/");
const isList = ({ path }) => /^[^.].*\.[ct]sv$/i.test(path.at(-1));

/** The device works out its encoding. */
async function inBase64(file) {
  const bytes = new Uint8Array(await (await contents(file)).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** With no `label`, folders give the labels. `region` is the one that is drawn, if any. */
export async function teachFiles(task, files, options = {}) {
  const [archives, others] = [files.filter(isArchive), files.filter((one) => !isArchive(one))];
  try {
    if (others.length) await teachPictures(task, others, options);
    if (!archives.length) return;
    const label = options.label ? await askAboutFolders(options.label) : null;
    const region = label === undefined ? undefined : await regionFor(task, options.region);
    if (region !== undefined)
      await restore(
        archives.map(({ file }) => file),
        { task, label, region },
      );
  } catch (error) {
    complain(error);
  }
}

async function teachPictures(task, files, options) {
  const list = isNumberTask(task) && files.find(isList);
  const values = list ? await inBase64(list.file) : null;
  const { tasks, pictures } = await runStep("Reading the folders", (sending) =>
    post("v1/layout", { task, files: files.map(nameOf), values }, {}, sending),
  );
  if (list && !pictures.length)
    throw new Refusal("bad_request", "Choose the CSV together with its pictures, or their folder.");
  const labels = await labelsFor(task, tasks, pictures, list ? null : options.label);
  if (!labels) return;
  const region = labels.size ? await regionFor(task, options.region) : null;
  if (region === undefined) return;
  const lessons = files
    .filter((entry) => labels.has(nameOf(entry)))
    .map((entry) => ({ ...entry, label: labels.get(nameOf(entry)) }))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }));
  const isPicture = new Set(pictures);
  const strays = files
    .map(nameOf)
    .filter((name) => !labels.has(name) && !(list && name === nameOf(list)));
  const given = new Set(files.map(nameOf));
  await teachLessons(task, lessons, region, {
    missing: [...labels.keys()].filter((name) => !given.has(name)),
    unlabelled: strays.filter((name) => isPicture.has(name)),
    others: strays.filter((name) => !isPicture.has(name)),
  });
}

/** A map from a file's name to its label; or undefined, if the user calls it off. */
async function labelsFor(task, sets, pictures, label) {
  const allAs = (one) => one && new Map(pictures.map((name) => [name, one]));
  if (!pictures.length) return new Map();
  if (!sets.length)
    return allAs(
      label ??
        (await pickLabel(
          task,
          `A ${isNumberTask(task) ? "value" : "label"} for ${counted(pictures.length, "picture")}`,
        )),
    );
  const several = new Set(sets.flatMap(({ labels }) => Object.values(labels))).size > 1;
  const wanted = label && several ? await askAboutFolders(label) : (label ?? null);
  if (wanted !== null) return allAs(wanted);
  const offered = sets.map((set) => [set.title, set]);
  const set =
    sets.length > 1
      ? await choose("Which one?", "These folders hold several tasks.", offered)
      : sets[0];
  return set && new Map(Object.entries(set.labels));
}

async function teachLessons(
  task,
  lessons,
  region,
  { missing = [], unlabelled = [], others = [] } = {},
) {
  const [made, tried, known, differing, refused] = [new Change(task), new Set(), [], [], []];
  refused.push(...missing.map((name) => [name, "It is in the CSV, but was not chosen."]));
  async function teachOne(lesson, options) {
    // After a lost reply, the device knows the picture because of this very upload.
    const again = tried.has(lesson);
    tried.add(lesson);
    try {
      const fields = { label: lesson.label, region, keep_label: true };
      const picture = await contents(lesson.file);
      const { status, id, label } = await teach(task, picture, fields, made.options(options));
      if (status !== "duplicate") return;
      if (!sameLabel(label, tidyLabel(lesson.label))) differing.push({ id, label: lesson.label });
      else if (!again) known.push(lesson);
    } catch (error) {
      if (!OF_ONE_FILE.test(error.code)) throw error;
      refused.push([nameOf(lesson), error.message]);
    }
  }
  const { done, error } = await runJob("Teaching", lessons, teachOne);
  const left = lessons.slice(done);
  const passed = unlabelled.length + others.length;
  const title = [
    left.length && `Stopped with ${counted(left.length, "picture")} left`,
    refused.length && `${counted(refused.length, "file")} could not be taught`,
    passed && `Passed over ${counted(passed, "file")}`,
  ].find(Boolean);
  const listOf = (names) => names.map((name) => [name]);
  const rest = (close) => () => (close(), teachLessons(task, left, region));
  if (title) {
    showOutcome(title, (close) => [
      left.length > 0 && button("Teach the rest", rest(close)),
      fileList("Left out", listOf(left.map(nameOf))),
      fileList("Refused", refused, true),
      fileList(
        `${isNumberTask(task) ? "Without a value" : "In no label's folder"}, or set aside for testing`,
        listOf(unlabelled),
      ),
      fileList("Hidden, or not pictures", listOf(others)),
    ]);
  }
  const relabelling = !left.length && differing.length > 0 && (await askAboutKnown(differing));
  const giveLabel = ({ id, label }, options) =>
    patch(examplePath(task, id), { label }, made.options(options)).catch(unlessGone);
  const second = relabelling ? await runJob("Relabelling", differing, giveLabel) : { done: 0 };
  const kept = differing.length - second.done;
  const also = [
    knownWords(known.length),
    kept && `${counted(kept, "picture")} kept another label.`,
  ];
  if (lessons.length)
    await made.report({ also: also.filter(Boolean).join(" "), error: error ?? second.error });
}

/** Read here, so that a file that has gone is not mistaken for a device that has. */
async function contents(file) {
  if (file.size > MOST_BYTES)
    throw new Refusal("too_large", `A picture can have ${MOST_BYTES >> 20} MB.`);
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new Refusal("unreadable", "The browser cannot read this file.");
  }
}

const askAboutFolders = (label) =>
  choose("One label for all of it?", "Each folder inside can give its own name as the label.", [
    ["Go by the folders", null],
    [`All as ${quoted(label)}`, label],
  ]);

const askAboutKnown = ({ length }) =>
  choose(
    `Change the label of ${counted(length, "known picture")}?`,
    `${length === 1 ? "It was" : "They were"} taught before, under another label.`,
    [
      ["Keep as taught", false],
      ["Change", true],
    ],
  );

/** Null for the task's own, which the device uses by itself; undefined if it is called off. */
const regionFor = (task, drawn) =>
  !drawn || `${drawn}` === `${state.tasks.get(task)?.region}` ? null : askAboutRegion(drawn);

const askAboutRegion = (region) =>
  choose(
    "Use the region that is drawn?",
    "Use it if these are whole frames from the same camera. Otherwise teach the whole pictures.",
    [
      ["Only the region", region],
      ["Whole pictures", WHOLE],
    ],
  );
