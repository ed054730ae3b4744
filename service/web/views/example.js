// One example, large, with all that is known of it.

import { examplePath, get } from "../app/api.js";
import { forget, relabel } from "../app/changes.js";
import { button } from "../parts/controls.js";
import { dialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { pickLabel } from "../parts/label-picker.js";
import { facts, labelMark, thumbnail } from "../parts/marks.js";
import { complain } from "../parts/toast.js";
import { moment } from "../parts/wording.js";
import { regionWords } from "../teach/region.js";

/** Resolves to whether the user went on to change it. */
export const showExample = (task, id) => offer(task, id).catch(complain);

async function offer(task, id) {
  const path = examplePath(task, id);
  const example = await get(path);
  const { label, time, origin, group, region } = example;
  const wish = await dialog("Example", (close) => [
    h(".enlarged", thumbnail(path, `An example of ${label}`, 800)),
    facts([
      ["Label", labelMark(task, label)],
      ["Taught", moment(time)],
      ["Origin", origin],
      region && ["Region", regionWords(region)],
      group && ["Group", group],
      ["Name", h("code", id)],
    ]),
    h(
      ".row",
      button("Relabel", () => close("relabel"), { drawing: "tag", look: ".primary" }),
      button("Forget", () => close("forget"), { drawing: "trash", look: ".danger" }),
      h("a.button.quiet", { href: `${path}/image`, download: id }, icon("download"), "Original"),
    ),
  ]);
  if (wish === "forget") await forget(task, [example]);
  const wanted = wish === "relabel" && (await pickLabel(task, "Relabel this example as"));
  if (wanted) await relabel(task, [example], wanted);
  return Boolean(wish);
}
