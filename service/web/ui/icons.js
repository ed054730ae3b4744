// Line drawings on a 24 × 24 grid.

import { svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  back: "M15 5l-7 7 7 7",
  camera:
    "M3 8.5A1.5 1.5 0 0 1 4.5 7H7l2-2.5h6L17 7h2.5A1.5 1.5 0 0 1 21 8.5V18a1.5 1.5 0 0 1-1.5 1.5h-15A1.5 1.5 0 0 1 3 18zM12 9.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chip: "M6 6h12v12H6zM10 10h4v4h-4zM9.5 3v3M14.5 3v3M9.5 18v3M14.5 18v3M3 9.5h3M3 14.5h3M18 9.5h3M18 14.5h3",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5",
  examples: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  expand: "M14 4h6v6M20 4l-6.5 6.5M10 20H4v-6M4 20l6.5-6.5",
  flip: "M4 11a8 8 0 0 1 14.5-3.5M19 3.5V8h-4.5M20 13a8 8 0 0 1-14.5 3.5M5 20.5V16h4.5",
  folder: "M3 5.5h6l2 2.5h10v11H3z",
  forward: "M9 5l7 7-7 7",
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  pause: "M8.5 5v14M15.5 5v14",
  photo: "M3.5 5h17v14h-17zM3.5 16l5-5 5 5 2.5-2.5 4.5 4.5M15.5 9v.1",
  play: "M7.5 5l11 7-11 7z",
  plus: "M12 5v14M5 12h14",
  region: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  report: "M5 20v-7M12 20V4M19 20V9",
  review: "M3.5 13.5L6 5h12l2.5 8.5V19h-17zM3.5 13.5h5l1 2.5h5l1-2.5h5",
  settings:
    "M4 7.5h8M17 7.5h3M4 16.5h3M12 16.5h8M14.5 5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM9.5 14a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z",
  source: "M3 6.5h12.5v11H3zM15.5 10.5L21 7.5v9l-5.5-3",
  sure: `${RING}M8 12.3l2.8 2.7L16 9.5`,
  tag: "M4 4h8l8.5 8.5-8 8L4 12zM8.5 8.5v.1",
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  undo: "M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H10",
  unknown: `${RING}M5.8 5.8l12.4 12.4`,
  unsure: `${RING}M9.5 9.7a2.5 2.5 0 1 1 3.7 2.2c-.8.4-1.2.9-1.2 1.6M12 16.6v.1`,
  upload: "M12 16V5M7.5 9L12 4.5 16.5 9M5 20h14",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  watch:
    "M2.5 12C5 7.5 8.2 5.5 12 5.5s7 2 9.5 6.5c-2.5 4.5-5.7 6.5-9.5 6.5s-7-2-9.5-6.5zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
};

export const icon = (name) =>
  svg({ class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, PATHS[name]);
