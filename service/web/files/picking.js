// The browser's file picker. Files are passed around as `{file, path}`, a path being a list.

import { h } from "../ui/dom.js";

export const withPath = (file) => ({
  file,
  path: (file.webkitRelativePath || file.name).split("/"),
});

/** `attributes` are those of a file input. Resolves to a list, which is empty if cancelled. */
export function pickFiles(attributes) {
  return new Promise((resolve) => {
    function finish() {
      resolve([...input.files]);
      input.remove();
    }
    const input = h("input", {
      type: "file",
      hidden: true,
      onchange: finish,
      oncancel: finish,
      ...attributes,
    });
    // Safari says nothing of an input that is not in the page.
    document.body.append(input);
    input.click();
  });
}
