// The relay's token: taken from a link's fragment, and remembered by this browser.

const KEY = `tapline-token ${location.pathname}`;

/** The token in a pasted link, or the pasted text itself. @param {string} pasted */
export function tokenIn(pasted) {
  const fragment = pasted.slice(pasted.indexOf("#") + 1);
  const token = new URLSearchParams(fragment).get("token") ?? pasted;
  // No token holds anything else, and a header could not carry it.
  return token.trim().replace(/[^ -~]/g, "?");
}

/** Takes the token out of the address bar, where it would be seen, bookmarked and shared. */
export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return "";
  const token = tokenIn(location.hash);
  const rest = new URLSearchParams(location.hash.slice(1));
  rest.delete("token");
  history.replaceState(null, "", rest.has("session") ? `#${rest}` : location.pathname);
  return token;
}

export function recallToken() {
  try {
    return localStorage.getItem(KEY) ?? "";
  } catch {
    return "";
  }
}

/** An empty token forgets it. @param {string} token */
export function rememberToken(token) {
  try {
    localStorage.setItem(KEY, token);
  } catch {
    // With storage turned off, the page works until it is reloaded.
  }
}

/** Signing out in one tab signs out in all. @param {() => void} signOut */
export function onSignOutElsewhere(signOut) {
  addEventListener("storage", ({ key, newValue }) => key === KEY && !newValue && signOut());
}
