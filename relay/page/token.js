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
  history.replaceState(null, "", location.pathname);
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
