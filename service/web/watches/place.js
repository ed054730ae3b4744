// What the pages of one watch have in common.

import { tasksOf } from "../app/state.js";
import { h } from "../ui/dom.js";
import { nothingYet } from "../ui/marks.js";

/** The place of the watch that has this `status`, if there is one. */
export function watchPlace(watch, status, view) {
  if (status) return { title: watch, tasks: tasksOf(status), view };
  const back = h("a.button.primary", { href: "#/" }, "See all watches");
  const why = "It may have been renamed or deleted.";
  return {
    title: "No such watch",
    view: () => nothingYet("unknown", `There is no watch ${watch}`, why, back),
  };
}
