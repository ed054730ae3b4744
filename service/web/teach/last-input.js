// Which input a task last showed. It is all that a browser keeps: a phone and a desktop may differ.

const keyOf = (task) => `elmcam:${task}`;

export function lastInput(task) {
  try {
    return JSON.parse(localStorage.getItem(keyOf(task)))?.choice;
  } catch {
    return null;
  }
}

export function keepInput(task, choice) {
  try {
    localStorage.setItem(keyOf(task), JSON.stringify({ choice }));
  } catch {
    // Some browsers refuse to store anything.
  }
}
