// A camera's fields, of which only those that suit its address are shown.

import { Refusal } from "../app/api.js";
import { field, numberInput, select, textInput } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { MAKES, PLACEHOLDER } from "./makes.js";

const WEB = ["http", "https"];
const STREAMS = ["rtsp", "rtsps"];
const REMOTE = [...WEB, ...STREAMS];
const ATTACHED = ["picamera", "v4l2"];
const ASKED = [...REMOTE, ...ATTACHED];
const SECRETS = ["username", "password", "bearer_token"];
const TURNS = [
  ["", "Not turned"],
  ["90", "A quarter, right"],
  ["180", "Upside down"],
  ["270", "A quarter, left"],
];
const CERTIFICATES = [
  ["", "Must be valid"],
  ["false", "Trust any"],
];
const TRANSPORTS = [
  ["", "TCP"],
  ["udp", "UDP"],
];
const FRAMES = [
  ["", "All"],
  ["true", "Keyframes only"],
];

const schemeOf = (address) => address.trim().split(":")[0].toLowerCase();
const originOf = (address) =>
  address
    .trim()
    .toLowerCase()
    .replace(/^(\w+:\/\/)(?:[^/?#]*@)?([^/?#]*).*/, "$1$2");

/** `settings` and `secrets` are those of a source's status. `read()` gives the keys to send. */
export function cameraFields({ settings = {}, secrets = [] }) {
  const address = textInput({ value: settings.url, required: true, inputmode: "url" });
  const makes = select([["", "Choose for an example…"], ...MAKES.map(([make]) => make)], "");
  const forget = h("input", { type: "checkbox" });
  const keys = new Map();
  function keyField(key, name, schemes, control) {
    control.value = settings[key] ?? "";
    const element = field(name, control);
    keys.set(key, { control, element, schemes, before: control.value });
    return element;
  }
  const secret = () => h("input", { type: "password", autocomplete: "new-password" });
  const amount = (placeholder) => numberInput({ min: 0, placeholder });
  const addressField = field("Address", address, " ");
  const forgetField = h("label.row.small", forget, "Forget the saved login");
  const more = h(
    "details",
    h("summary", "More settings"),
    h(
      ".fields",
      keyField("width", "Width (px)", ASKED, amount("1280")),
      keyField("timeout", "Timeout (s)", ASKED, amount("10")),
      keyField("warmup", "Warm-up (s)", ATTACHED, amount("1")),
      keyField("transport", "Transport", STREAMS, select(TRANSPORTS)),
      keyField("keyframes", "Frames", STREAMS, select(FRAMES)),
      keyField("max_age", "Valid for (s)", ["mqtt"], amount("120")),
      keyField("field", "JSON field", ["mqtt"], textInput({ placeholder: "image" })),
    ),
  );
  const element = h(
    ".stack",
    { oninput: update },
    !settings.url && field("Make", makes),
    addressField,
    h(
      ".fields",
      keyField("username", "User name", REMOTE, textInput()),
      keyField("password", "Password", REMOTE, secret()),
      keyField("bearer_token", "Access token", WEB, secret()),
      keyField("rotate", "Turn the picture", ASKED, select(TURNS)),
      keyField("verify", "Certificate", ["https", "rtsps"], select(CERTIFICATES)),
    ),
    forgetField,
    more,
  );
  makes.addEventListener("input", () => {
    address.value = MAKES.find(([make]) => make === makes.value)?.[1] ?? address.value;
    const found = PLACEHOLDER.exec(address.value);
    if (!found) return;
    address.focus();
    address.setSelectionRange(found.index, found.index + found[0].length);
    // A narrow field would show only the address's end.
    if (found[0] === "HOST") requestAnimationFrame(() => (address.scrollLeft = 0));
  });

  const hasMoved = () => originOf(address.value) !== originOf(settings.url ?? "");

  function hint() {
    if (secrets.length && hasMoved())
      return "This is another host, so give the whole address and the login again.";
    if (secrets.includes("path")) return "The rest of the address is kept, and never shown.";
    const example = MAKES.find(([make]) => make === makes.value);
    return example?.[2] ?? "A snapshot or a stream, starting with http://, https:// or rtsp://.";
  }

  function update() {
    const [scheme, kept] = [schemeOf(address.value), hasMoved() || forget.checked ? [] : secrets];
    const unsuited = { "": [], "Home Assistant": ["username", "password"] }[makes.value] ?? [
      "bearer_token",
    ];
    for (const [key, { control, element, schemes }] of keys) {
      element.hidden = control.disabled = !schemes.includes(scheme) || unsuited.includes(key);
      if (SECRETS.includes(key)) control.placeholder = kept.includes(key) ? "Kept" : "";
    }
    more.hidden = ![...ASKED, "mqtt"].includes(scheme);
    forgetField.hidden = hasMoved() || !secrets.some((key) => SECRETS.includes(key));
    setText(addressField.lastChild, ATTACHED.includes(scheme) ? "Attached to the device." : hint());
  }

  /** Of a saved camera only what was changed, so that a change made elsewhere stays. */
  function read() {
    const url = address.value.trim();
    const unfilled = makes.value && PLACEHOLDER.exec(url);
    if (unfilled) throw new Refusal("bad_request", `Replace ${unfilled[0]} in the address.`);
    const given = url === settings.url ? {} : { url };
    if (forget.checked || !settings.url) for (const key of SECRETS) given[key] = null;
    for (const [key, { control, before }] of keys)
      if (!control.disabled && (hasMoved() || control.value !== before))
        given[key] = (key === "password" ? control.value : control.value.trim()) || null;
    return given;
  }

  function setAddress(url) {
    [address.value, makes.value] = [url, ""];
    address.dispatchEvent(new Event("input", { bubbles: true }));
  }

  update();
  return { element, read, setAddress };
}
