// The service's HTTP routes. Paths are relative, so the page also works under a proxy's prefix.

import { refusalWords } from "./messages.js";

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
    // Whether the same request may well succeed in a moment.
    this.passing = ["offline", "busy", "not_ready", "stopping"].includes(code);
  }
}

export const refusalOf = (error) => new Refusal(error.code, refusalWords(error));

export const taskPath = (task) => `v1/tasks/${task}`;
export const examplePath = (task, id) => `${taskPath(task)}/examples/${encodeURIComponent(id)}`;
export const sourcePath = (source) => `v1/sources/${source}`;
export const watchPath = (watch) => `v1/watches/${watch}`;

export const get = (path, query, seconds) => call("GET", path, { query, seconds });
export const getFile = (path) => call("GET", path, { read: (reply) => reply.blob() });
export const getPicture = (path, query) => getFrame(path, query).then(({ picture }) => picture);
// Their `options` may have a `signal` or `seconds`, which break the request off, and `headers`.
export const post = (path, body, query, options) => call("POST", path, { body, query, ...options });
export const put = (path, body, options) => call("PUT", path, { body, ...options });
export const patch = (path, body, options) => call("PATCH", path, { body, ...options });
export const remove = (path, options) => call("DELETE", path, { ...options });

/** `{picture, id, age}`. Only a source's picture has the last two. */
export function getFrame(path, query) {
  const read = async (reply) => ({
    picture: await reply.blob(),
    id: reply.headers.get("Elmcam-Frame"),
    age: Number(reply.headers.get("Elmcam-Age")),
  });
  return call("GET", path, { query, read, seconds: 45 });
}

/** Null if there is no answer. Ill health comes as a refusal, in the same form as good. */
export const getHealth = () =>
  fetch("healthz", { signal: AbortSignal.timeout(15_000) })
    .then((reply) => reply.json())
    .catch(() => null);

/** A device that has lost its power never hangs up, so whatever is polled has a time limit. */
async function call(
  method,
  path,
  { body, query = {}, read = (reply) => reply.json(), seconds, signal, headers },
) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const raw = body instanceof Blob;
  const type = raw ? "application/octet-stream" : "application/json";
  let reply;
  try {
    reply = await fetch(`${given}` ? `${path}?${given}` : path, {
      method,
      body: raw ? body : body && JSON.stringify(body),
      headers: { ...(body && { "Content-Type": type }), ...headers },
      signal: seconds ? AbortSignal.timeout(1000 * seconds) : signal,
    });
    if (reply.ok) return await read(reply);
  } catch {
    throw new Refusal("offline", "The device does not answer.");
  }
  // The token has changed, and the page's own address now gives the sign-in page.
  if (reply.status === 401) location.reload();
  const { error } = await reply.json().catch(() => ({}));
  if (error?.code) throw refusalOf(error);
  // Not our words, so a proxy's.
  if (reply.status === 413) throw new Refusal("too_large", "This file is too large to send.");
  const code = reply.status > 501 ? "offline" : "internal";
  throw new Refusal(code, `The device does not answer as it should (HTTP ${reply.status}).`);
}
