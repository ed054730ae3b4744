// Which of the files are pictures, and which label each one's folder gives it.

const SUFFIXES =
  /^[^.]*$|\.(jpe?g|jpe|jfif|mpo|a?png|gif|webp|avif|bmp|tiff?|hei[cf]|hif|p[bgpn]m)$/i;
// What macOS, Synology and Windows leave behind.
const SYSTEM_FOLDERS = ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"];

/** A file with no suffix is given a chance. */
export const isPicture = (path) =>
  SUFFIXES.test(path.at(-1)) &&
  !path.some((part) => part.startsWith(".") || SYSTEM_FOLDERS.includes(part));

export const isArchive = (files) => files.length === 1 && /\.zip$/i.test(files[0].file.name);

/**
 * Gives `{inFolders, loose, strays}`: pictures with a `label`, those without, and the rest.
 * Each folder is a label; but one folder of folders holds the labels, unless `isLabel(its name)`.
 */
export function sorted(files, isLabel) {
  const inOrder = files.toSorted((a, b) =>
    a.path.join("/").localeCompare(b.path.join("/"), "en", { numeric: true }),
  );
  const pictures = inOrder.filter(({ path }) => isPicture(path));
  const tops = new Set(pictures.map(({ path }) => path[0]));
  const holdsLabels =
    tops.size === 1 && !isLabel([...tops][0]) && pictures.some(({ path }) => path.length > 2);
  const depth = holdsLabels ? 1 : 0;
  const found = { inFolders: [], loose: [], strays: [] };
  for (const entry of inOrder) {
    if (!isPicture(entry.path)) found.strays.push(entry);
    else if (entry.path.length > depth + 1)
      found.inFolders.push({ ...entry, label: entry.path[depth] });
    else found.loose.push(entry);
  }
  return found;
}
