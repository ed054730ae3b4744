// What the device holds, as last heard.

import { get } from "./api.js";
import { wakeAll } from "./poll.js";

const TIMEOUT_SECONDS = 15;
const changes = new EventTarget();
let asked = 0;
let heard = 0;

export const state = {
  loaded: false,
  online: true,
  tasks: new Map(),
  watches: [],
  sources: [],
  sourcesEditable: false,
  mqtt: {},
};

/** Call `listener` now, and after every refresh until `signal` aborts. */
export function follow(listener, signal) {
  changes.addEventListener("change", () => listener(), { signal });
  listener();
}

const announce = () => changes.dispatchEvent(new Event("change"));

export async function refresh() {
  const turn = ++asked;
  const lists = ["tasks", "watches", "sources"].map((list) =>
    get(`v1/${list}`, {}, TIMEOUT_SECONDS),
  );
  const replies = await Promise.all(lists).catch(() => null);
  if (turn < heard) return;
  heard = turn;
  const returned = replies && !state.online;
  state.online = Boolean(replies);
  if (replies) {
    const [{ tasks }, { watches }, { sources, editable }] = replies;
    Object.assign(state, { loaded: true, watches, sources, sourcesEditable: editable });
    state.tasks = new Map(tasks.map((status) => [status.task, status]));
  }
  announce();
  if (returned) wakeAll();
}

/** It changes seldom, and so is not part of every refresh. */
export async function refreshMqtt() {
  state.mqtt = await get("v1/mqtt", {}, TIMEOUT_SECONDS);
  announce();
}

/** It asks by itself, as nothing is polled in a hidden tab. */
export async function whenOnline(givenUp) {
  for (await refresh(); !state.online && !givenUp(); await refresh()) {
    await new Promise((resume) => setTimeout(resume, 2000));
  }
}

export const titleOf = (task) => state.tasks.get(task)?.title ?? task;

/** Those with one region. One that has parts is taught on a page of its own. */
export const watchesOf = (task) => watchesAsking(task).filter(({ parts }) => !parts);

export const tasksOf = ({ task, parts }) => [
  ...new Set([task, ...(parts ?? []).map((part) => part.task ?? task)]),
];

export const watchesAsking = (task) =>
  state.watches.filter((watch) => tasksOf(watch).includes(task));

export const isFlawTask = (task) => state.tasks.get(task)?.kind === "flaw";

export const isNumberTask = (task) => state.tasks.get(task)?.kind === "number";

export const watchNamed = (name) => state.watches.find(({ watch }) => watch === name);

export const sourceNamed = (name) => state.sources.find(({ source }) => source === name);
