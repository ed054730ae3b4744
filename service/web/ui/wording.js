// Numbers, times and the service's messages, put into words.

import { plainWords } from "../app/messages.js";
import { h } from "./dom.js";

export const number = (value, places = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounded up to 100%, which would claim that there is no doubt. */
export const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;

export const quoted = (label) => `“${label}”`;

/** The time of day, with the date unless it is today's. */
export function moment(seconds, timeStyle = "short") {
  const time = new Date(1000 * seconds);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle });
}

/** A length of time, roughly. */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600
    ? `${Math.round(seconds / 3600)} h`
    : counted(Math.round(seconds / 86_400), "day");
}

// A picture that is older than this says so.
export const FRESH_SECONDS = 2.5;

export const ageWords = (seconds) => (seconds > FRESH_SECONDS ? `${duration(seconds)} old` : "");

/** The service puts commands and keys in backticks. */
export const prose = (text) =>
  plainWords(text)
    .split(/`([^`]+)`/)
    .map((part, place) => (place % 2 ? h("code", part) : part));
