// Teaching many files, where one bad file must not stop the rest.

import { Refusal } from "../app/api.js";
import { reportTaught, teach } from "../app/changes.js";
import { labelsOf, sameLabel } from "../app/labels.js";
import { button } from "../parts/controls.js";
import { dialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { runJob } from "../parts/job.js";
import { pickLabel } from "../parts/label-picker.js";
import { complain } from "../parts/toast.js";
import { counted } from "../parts/wording.js";
import { restore } from "./archives.js";
import { fileList, showOutcome } from "./outcome.js";
import { isArchive, sorted } from "./sorting.js";

// The refusals that are about one file. Any other would only repeat itself.
const OF_ONE_FILE =
  /_picture$|^(too_large|missing_extra|id_conflict|bad_label|bad_request|bad_region|unreadable)$/;
// The device hangs up on a larger one, which a browser cannot tell from its being away.
const MOST_BYTES = 32 * 2 ** 20;

/** With no `label`, folders give the labels. `region` is the one that is drawn, if any. */
export function teachFiles(task, files, options = {}) {
  return (
    isArchive(files)
      ? restore(files[0].file, { task, label: options.label })
      : teachPictures(task, files, options)
  ).catch(complain);
}

async function teachPictures(task, files, options) {
  const isLabel = (name) => labelsOf(task).some(({ label }) => sameLabel(label, name));
  const { inFolders, loose, strays } = sorted(files, isLabel);
  let lessons = inFolders;
  if (options.label || (loose.length && !inFolders.length)) {
    const label =
      options.label ?? (await pickLabel(task, `A label for ${counted(loose.length, "picture")}`));
    if (!label) return;
    lessons = [...inFolders, ...loose].map((entry) => ({ ...entry, label }));
  } else {
    strays.push(...loose);
  }
  const region = options.region && lessons.length ? await askAboutRegion(options.region) : null;
  if (region === undefined) return;

  const [receipts, refused] = [[], []];
  async function teachOne({ file, path, label }) {
    try {
      receipts.push(await teach(task, await contents(file), { label, region }));
    } catch (error) {
      if (!OF_ONE_FILE.test(error.code)) throw error;
      refused.push([path.join("/"), error.message]);
    }
  }
  const { error } = await runJob("Teaching", lessons, teachOne);
  if (refused.length || strays.length) {
    const title = refused.length
      ? `${counted(refused.length, "file")} could not be taught`
      : `Passed over ${counted(strays.length, "file")}`;
    showOutcome(title, [
      fileList("Refused", refused, true),
      fileList(
        "Passed over, as not pictures in a label's folder",
        strays.map(({ path }) => [path.join("/")]),
      ),
    ]);
  }
  reportTaught(task, receipts, error);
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

const askAboutRegion = (region) =>
  dialog("Use the region that is drawn?", (close) => [
    h(
      "p",
      "Use it if these are whole frames from the same camera. Otherwise teach the whole pictures.",
    ),
    h(
      ".row",
      button("Only the region", () => close(region), { look: ".primary", autofocus: true }),
      button("Whole pictures", () => close(null)),
    ),
  ]);
