// Files and folders that are dragged onto the page.

import { complain } from "../ui/toast.js";
import { withPath } from "./picking.js";

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
let target = null;

function highlight(element) {
  target?.classList.remove("drop-here");
  target = element;
  target?.classList.add("drop-here");
}

/** `receive` gets a list of `{file, path}`. Of nested targets, the innermost takes the drop. */
export function onDrop(element, receive) {
  element.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    highlight(element);
  });
  element.addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    highlight(null);
    // The items can be read only during the event itself.
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry, []) : [withPath(item.getAsFile())];
    });
    try {
      const files = (await Promise.all(found)).flat();
      if (files.length) await receive(files);
      else complain({ code: "empty", message: "There are no files in that folder." });
    } catch (error) {
      complain(error);
    }
  });
}

async function filesIn(entry, above) {
  const path = [...above, entry.name];
  if (entry.isFile) {
    // One that cannot be read, such as a broken link, is then refused by name like an empty one.
    const file = await new Promise((resolve) =>
      entry.file(resolve, () => resolve(new File([], entry.name))),
    );
    return [{ file, path }];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map((inner) => filesIn(inner, path)))));
  }
}

// A drop that misses would otherwise make the browser leave the page for the file.
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = "none";
  highlight(null);
});
addEventListener("dragleave", (event) => event.relatedTarget || highlight(null));
