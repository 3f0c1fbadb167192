// What a link carries in its fragment: a token, or a pairing code to trade for one.

import { askRelay } from "./http.js";

/** @typedef {{ token: string, code?: undefined, isOwners?: undefined } | { code: string, token?: undefined, isOwners: boolean }} Invitation */

const DEVICES = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"];
const PATIENCE_MS = 15_000;

/** @param {string} pasted A link, or a token. @returns {Invitation} */
export function invitationIn(pasted) {
  const [, kind, code] = /#(pair|signin)=(\w+)/.exec(pasted) ?? [];
  if (code) return { code, isOwners: kind === "signin" };
  const token = new URLSearchParams(pasted.slice(pasted.indexOf("#") + 1)).get("token") ?? pasted;
  // No token holds anything else, and a header could not carry it.
  return { token: token.trim().replace(/[^ -~]/g, "?") };
}

/** Takes it out of the address bar, where it would be seen, bookmarked and shared. */
export function takeInvitationFromAddress() {
  if (!/^#(token=[^&]|(pair|signin)=\w)/.test(location.hash)) return undefined;
  const invitation = invitationIn(location.hash);
  const rest = new URLSearchParams(location.hash.slice(1));
  ["token", "pair", "signin"].forEach((name) => rest.delete(name));
  history.replaceState(null, "", rest.has("session") ? `#${rest}` : location.pathname);
  return invitation;
}

/** Gives a token, or else why not. @param {string} code @returns {Promise<{ token?: string, why?: string }>} */
export async function pair(code) {
  const name = DEVICES.find((device) => navigator.userAgent.includes(device)) ?? "browser";
  const { status, body } = await askRelay("POST", "pair", { json: { code, name }, patience: PATIENCE_MS });
  if (body?.token) return { token: body.token };
  const isSpent = status === 401 || status === 429;
  return { why: isSpent ? "the code is wrong, used, or over five minutes old" : (body?.detail ?? "the relay did not answer") };
}
