// Adding, testing, changing and removing a camera.

import { get, post, put, Refusal, remove, sourcePath } from "../app/api.js";
import { checkedName, freeName } from "../app/names.js";
import { refresh, sourceNamed, state } from "../app/state.js";
import { button, field, form, textInput } from "../ui/controls.js";
import { confirmed, dialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { notice, waiting } from "../ui/marks.js";
import { showBlob } from "../ui/pictures.js";
import { toast } from "../ui/toast.js";
import { prose, quoted } from "../ui/wording.js";
import { cameraFields } from "./fields.js";

const TIMEOUT_SECONDS = 60;
const LOCKOUT = " Many wrong tries can lock a camera.";

const watchesOn = (name) =>
  state.watches.filter(({ source }) => source === name).map(({ watch }) => watch);

/** A watch from a backup may be waiting for a camera of its name. */
const usualName = () =>
  state.watches.find(({ source }) => !sourceNamed(source))?.source ??
  freeName("camera", sourceNamed);

/** Without a source's status, a new one is added. Resolves to its name once it is saved. */
export function editCamera(status = {}) {
  const { source } = status;
  const name = textInput({ value: usualName(), required: true });
  const fields = cameraFields(status);
  const [attached, result] = [h(".row", { hidden: true }), h("div", { role: "status" })];
  const watches = watchesOn(source);
  // The name of a save that may have arrived although its reply did not.
  let sent;
  let testing = new AbortController();

  function wantedName() {
    const wanted = source ?? checkedName(name.value);
    if (![source, sent].includes(wanted) && sourceNamed(wanted))
      throw new Refusal("bad_name", `There is a camera ${wanted} already.`);
    return wanted;
  }

  function show(outcome) {
    fill(result, outcome).closest("form").lastChild.scrollIntoView({ block: "center" });
  }

  async function test() {
    if (!result.closest("form").reportValidity()) return;
    const { signal } = (testing = new AbortController());
    show(waiting("Asking the camera for a picture…"));
    let shown = h("img.thumbnail", { alt: "The camera's picture" });
    try {
      const options = { read: (reply) => reply.blob(), signal };
      const path = `${sourcePath(wantedName())}/test`;
      await showBlob(shown, await post(path, fields.read(), { size: 800 }, options));
      shown.style.setProperty("--shape", Math.max(shown.naturalWidth / shown.naturalHeight, 4 / 3));
    } catch (error) {
      shown = notice(
        "bad",
        "No picture.",
        prose(`${error.message}${/refused the login/.test(error.message) ? LOCKOUT : ""}`),
      );
    }
    if (!signal.aborted) show(shown);
  }

  // A result holds only for the fields that it was made with.
  fields.element.addEventListener("input", () => {
    testing.abort();
    fill(result);
  });

  async function save() {
    await refresh();
    const [wanted, keys] = [wantedName(), fields.read()];
    if (source && !sourceNamed(source) && !keys.url)
      throw new Refusal("no_source", "This camera has been removed elsewhere.");
    await put(sourcePath((sent = wanted)), keys, { seconds: TIMEOUT_SECONDS });
    await refresh();
    toast(`Saved ${quoted(wanted)}.`);
    return wanted;
  }

  async function erase(close) {
    const consequence = [
      "Its address and login are erased, and that cannot be undone. Examples stay.",
      watches.length > 0 && ` These watches go offline: ${watches.join(", ")}.`,
    ];
    if (!(await confirmed(`Remove ${quoted(source)}?`, consequence, "Remove"))) return;
    await remove(sourcePath(source)).catch((error) => {
      if (error.code !== "no_source") throw error;
    });
    close();
    await refresh();
    toast(`Removed ${quoted(source)}.`);
  }

  async function offerAttached() {
    const { cameras } = await get("v1/attached-cameras", {}, TIMEOUT_SECONDS);
    const offer = ({ url, model }) =>
      button(
        `Use the attached ${model}`,
        () => {
          fields.setAddress(url);
          return test();
        },
        { drawing: "camera", look: ".soft" },
      );
    const free = cameras.filter((camera) => !camera.source);
    fill(attached, free.map(offer)).hidden = !free.length;
  }

  // Without the list, an address can still be typed.
  if (!source) offerAttached().catch(() => {});
  return dialog(source ? `Edit ${quoted(source)}` : "Add a camera", (close) =>
    form(
      async () => close(await save()),
      [
        attached,
        !source && field("Name", name),
        fields.element,
        watches.length > 0 &&
          h("p.small.muted", `If the view changes, check the regions of ${watches.join(", ")}.`),
        result,
      ],
      [
        h("button.button.primary", "Save camera"),
        button("Test", test, { drawing: "play" }),
        source && button("Remove", () => erase(close), { drawing: "trash", look: ".danger" }),
      ],
    ),
  ).finally(() => testing.abort());
}
