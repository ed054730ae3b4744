// What this browser remembers about a task, such as labels that have no example yet.

const keyOf = (task) => `elmcam:${task}`;
// For browsers that refuse to store anything.
const fallback = new Map();

export function recall(task) {
  try {
    return fallback.get(task) ?? JSON.parse(localStorage.getItem(keyOf(task))) ?? {};
  } catch {
    return {};
  }
}

export function remember(task, changes) {
  const kept = { ...recall(task), ...changes };
  try {
    localStorage.setItem(keyOf(task), JSON.stringify(kept));
  } catch {
    fallback.set(task, kept);
  }
}

export function forgetTask(task) {
  fallback.delete(task);
  try {
    localStorage.removeItem(keyOf(task));
  } catch {
    // Then nothing was stored.
  }
}
