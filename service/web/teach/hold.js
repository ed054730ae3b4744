// A button that does one thing when it is pressed, and another for as long as it is held.

const HOLD_MS = 350;

/** `held(isHeld)` starts once the press has lasted, and should go on while `isHeld()`. */
export function onPressOrHold(element, pressed, held) {
  let press = null;
  let wasHeld = false;

  function down() {
    const mine = (press = {});
    wasHeld = false;
    setTimeout(() => {
      if (press !== mine) return;
      wasHeld = held(() => press === mine && element.isConnected && document.hasFocus());
    }, HOLD_MS);
  }

  const up = () => (press = null);
  const isPressKey = ({ key }) => key === " " || key === "Enter";

  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    // So that a hand that drifts off the button keeps recording.
    element.setPointerCapture(event.pointerId);
    down();
  });
  for (const type of ["pointerup", "pointercancel", "blur"]) element.addEventListener(type, up);
  element.addEventListener("contextmenu", (event) => press && event.preventDefault());
  element.addEventListener("keydown", (event) => {
    if (!isPressKey(event)) return;
    event.preventDefault();
    if (!event.repeat) down();
  });
  element.addEventListener("keyup", (event) => {
    if (!isPressKey(event) || !press) return;
    event.preventDefault();
    up();
    element.click();
  });
  // A screen reader sends the click alone.
  element.addEventListener("click", (event) => {
    if (!wasHeld) pressed(event);
    wasHeld = false;
  });
}
