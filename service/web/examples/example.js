// One example, large, with all that is known of it.

import { examplePath, get } from "../app/api.js";
import { forget, relabel } from "../app/changes.js";
import { regionWords } from "../teach/region.js";
import { button } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { pickLabel } from "../ui/label-picker.js";
import { facts, labelMark, thumbnail } from "../ui/marks.js";
import { complain } from "../ui/toast.js";
import { moment } from "../ui/wording.js";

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
