// The names of tasks, watches, cameras and pools, which topics and addresses must be able to hold.

import { Refusal } from "./api.js";

const unaccented = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** As near to `text` as a name can be. */
export const asName = (text) =>
  unaccented(text)
    .replace(/[^a-z0-9_-]+/g, " ")
    .replace(/^[ _-]+| $/g, "")
    .replaceAll(" ", "-")
    .slice(0, 64);

/** For a name with no title beside it. Dropping letters would make “车库 1” and “Ворота 1” one. */
export function checkedName(text) {
  const name = asName(text);
  if (name && !/[^\P{L}a-z]/u.test(unaccented(text))) return name;
  throw new Refusal("bad_name", "Write this name with the letters a to z, and digits.");
}

/** `stem`, or else the first of `stem-2`, `stem-3` and so on that is not taken. */
export function freeName(stem, isTaken) {
  let name = stem;
  for (let count = 2; isTaken(name); count++) name = `${stem.slice(0, 60)}-${count}`;
  return name;
}
