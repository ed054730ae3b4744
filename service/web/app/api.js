// The service's HTTP routes. Paths are relative, so the page also works under a proxy's prefix.

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
    // Whether the same request may well succeed in a moment.
    this.passing = ["offline", "busy", "not_ready", "stopping"].includes(code);
  }
}

export const taskPath = (task) => `v1/tasks/${task}`;
export const examplePath = (task, id) => `${taskPath(task)}/examples/${encodeURIComponent(id)}`;
export const watchPath = (watch) => `v1/watches/${watch}`;

export const get = (path, query, seconds) => call("GET", path, { query, seconds });
export const getPicture = (path, query) => call("GET", path, { query, as: "blob", seconds: 45 });
export const post = (path, body, query) => call("POST", path, { body, query });
export const put = (path, body) => call("PUT", path, { body });
export const patch = (path, body) => call("PATCH", path, { body });
export const remove = (path) => call("DELETE", path, {});

/** Null if there is no answer. Ill health comes as a refusal, in the same form as good. */
export const getHealth = () =>
  fetch("healthz", { signal: AbortSignal.timeout(15_000) })
    .then((reply) => reply.json())
    .catch(() => null);

/** A device that has lost its power never hangs up, so whatever is polled has a time limit. */
async function call(method, path, { body, query = {}, as = "json", seconds }) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const raw = body instanceof Blob;
  let reply;
  try {
    reply = await fetch(`${given}` ? `${path}?${given}` : path, {
      method,
      body: raw ? body : body && JSON.stringify(body),
      headers: body
        ? { "Content-Type": raw ? "application/octet-stream" : "application/json" }
        : {},
      signal: seconds && AbortSignal.timeout(1000 * seconds),
    });
    if (reply.ok) return await reply[as]();
  } catch {
    throw new Refusal("offline", "The device does not answer.");
  }
  // The token has changed, and the page's own address now gives the sign-in page.
  if (reply.status === 401) location.reload();
  const { error } = await reply.json().catch(() => ({}));
  if (error?.code) throw new Refusal(error.code, error.message);
  // Not our words, so a proxy's.
  if (reply.status === 413) throw new Refusal("too_large", "This file is too large to send.");
  const code = reply.status > 501 ? "offline" : "internal";
  throw new Refusal(code, `The device does not answer as it should (HTTP ${reply.status}).`);
}
