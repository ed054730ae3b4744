// The sign-in address ends in #token=…, a part that browsers never send to a server.

/** The token in the address, which is taken out of the address bar and the tab's history. */
export function takeToken() {
  const found = /^#token=(.*)/.exec(location.hash);
  if (!found) return null;
  history.replaceState(null, "", location.pathname);
  try {
    return decodeURIComponent(found[1]);
  } catch {
    return found[1];
  }
}
