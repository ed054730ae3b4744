import { takeToken } from "./token.js";

const field = document.getElementById("token");
const problem = document.getElementById("problem");

/** Resolves to what went wrong, if anything did. */
async function exchange(token) {
  const reply = await fetch("v1/session", { method: "POST", body: JSON.stringify({ token }) });
  if (!reply.ok) return (await reply.json()).error.message;
  if (!(await fetch("v1/session")).ok) return "Allow cookies for this address, and try again.";
  return null;
}

async function signIn(token) {
  problem.textContent = "";
  const wrong = await exchange(token).catch(() => "The device does not answer. Is it running?");
  if (!wrong) return location.reload();
  problem.textContent = wrong;
  field.select();
}

function signInFromAddress() {
  const token = takeToken();
  if (token) signIn(token);
}

field.form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(field.value);
});
addEventListener("hashchange", signInFromAddress);
signInFromAddress();
