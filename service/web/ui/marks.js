// Small things that show a value: verdicts, labels, bars, notices and thumbnails.

import { colourOf } from "../app/labels.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

const VERDICTS = { sure: "Sure", unsure: "Unsure", unknown: "Unknown" };

export const verdictBadge = (verdict) =>
  h(`span.badge.${verdict}`, icon(verdict), VERDICTS[verdict]);

/** `bdi` keeps a right-to-left label from reordering the words around it. */
export const labelMark = (task, label) =>
  h(
    `span.mark${label.length > 24 ? ".long" : ""}`,
    { "--colour": colourOf(task, label), title: label },
    h("bdi", label),
  );

/** The number that it stands for is always written beside it. */
export const bar = (share, colour) =>
  h(".bar", { "--share": share, "--colour": colour, "aria-hidden": "true" });

/** `tone` is info, warn or bad. */
export const notice = (tone, title, text, ...actions) =>
  h(
    `.notice.${tone}`,
    icon(tone === "info" ? "info" : "warning"),
    h("p", title && h("strong", title, " "), text),
    actions,
  );

export const nothingYet = (drawing, title, text, ...actions) =>
  h(
    ".nothing",
    h(".disc", icon(drawing)),
    h("h2", title),
    h("p.muted", text),
    actions.length > 0 && h(".row", actions),
  );

export const waiting = (text) => h("p.waiting", { role: "status" }, text);

/** `path` is that of an example, or of a frame to review. */
export const thumbnail = (path, alt, size = 256) =>
  h("img.thumbnail", {
    loading: "lazy",
    src: `${path}/image?size=${size}`,
    alt,
    draggable: "false",
    onload: shapeList,
  });

/** A task's pictures mostly share one shape, so a list takes that of its first, within reason. */
function shapeList({ target }) {
  const { style } = target.closest("ul, ol") ?? target;
  if (style.getPropertyValue("--shape")) return;
  style.setProperty(
    "--shape",
    Math.min(Math.max(target.naturalWidth / target.naturalHeight, 1), 16 / 9),
  );
}

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** In the place of a picture that only its owner has. */
export const elsewhere = ({ id, device }) =>
  h(".elsewhere", h("span", "On ", h("strong", device)), h("code", id.split("@")[0].slice(0, 12)));
