// What surrounds the inbox: the tab's title, the state of the link, and the sign-in form.

import { isCurrent } from "../link.js";
import { link, page } from "../page.js";
import { cutOffIn } from "../state/inbox.js";
import { button, byId, fill, notice, setText } from "./dom.js";
import { guarded } from "./guard.js";
import { chosenScreen } from "./route.js";

/** @import { LinkState } from "../link.js" */
/** @import { Row } from "../state/inbox.js" */

/** @type {Record<LinkState, { label: string, trouble?: string }>} */
const STATES = {
  connecting: { label: "Connecting" },
  "catching-up": { label: "Catching up" },
  stalled: { label: "No signal" },
  live: { label: "Live" },
  "watch-only": { label: "Watch only" },
  "needs-token": { label: "Signed out" },
  down: {
    label: "Reconnecting",
    trouble: "The relay cannot be reached, so what you see may be out of date. Is tapline still running?",
  },
  full: { label: "Reconnecting", trouble: "The relay has as many connections as it takes. Close some of its other clients." },
  blocked: {
    label: "Reconnecting",
    trouble: "The relay answers, but its WebSocket does not. A proxy must pass WebSockets and the Host header.",
  },
};
const OFFLINE = { label: "Offline", trouble: "This device is offline, so the relay cannot be reached. What you see may be out of date." };

/** @param {Row[]} rows @param {number} now */
export function drawFrame(rows, now) {
  const [state, hasToken] = [link.state, link.token !== ""];
  const { label, trouble = "" } = state === "down" && !navigator.onLine ? OFFLINE : STATES[state];
  const unreachable = isCurrent(state) ? cutOffIn(rows, now).length : 0;
  byId("link-status").classList.toggle("well", isCurrent(state) && unreachable === 0);
  setText(byId("link-status"), unreachable > 0 ? `${unreachable} unreachable` : label);
  setText(byId("link-trouble"), trouble);
  byId("link-trouble").hidden = !trouble;
  byId("sign-in").hidden = state !== "needs-token";
  byId("token-refused").hidden = !hasToken;
  byId("inbox").hidden = (!page.history && rows.length === 0) || (hasToken && chosenScreen() !== undefined);
  drawWaitingCount(rows.flatMap(({ requests }) => requests).filter(({ isUnreachable }) => !isUnreachable).length);
}

/** What came of a link or a token. No words take the news away. @param {"error" | "plain"} tone @param {string} words */
export function showSignInNews(tone, words) {
  const dismiss = button("Dismiss", "quiet", () => showSignInNews(tone, ""));
  guarded(() => fill(byId("sign-in-news"), words && notice(tone, words, dismiss)));
}

/** @param {number} count */
function drawWaitingCount(count) {
  const title = count > 0 ? `(${count}) tapline` : "tapline";
  if (document.title !== title) document.title = title;
  setText(byId("waiting-count"), count > 0 ? `${count}` : "");
  setText(byId("waiting-link"), `${count} waiting`);
  byId("waiting-link").hidden = count === 0;
}
