// What surrounds the inbox: the tab's title, the state of the link, and the sign-in form.

import { cutOffIn } from "../state/inbox.js";
import { byId, setText } from "./dom.js";

/** @import { LinkState } from "../link.js" */
/** @import { Row } from "../state/inbox.js" */

/** @type {Record<LinkState, { label: string, trouble?: string }>} */
const STATES = {
  connecting: { label: "Connecting" },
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

/** @param {LinkState} state @param {boolean} hasToken @param {Row[]} rows */
export function drawFrame(state, hasToken, rows) {
  const { label, trouble = "" } = STATES[state];
  const isConnected = state === "live" || state === "watch-only";
  const unreachable = isConnected ? cutOffIn(rows, Date.now()).length : 0;
  byId("link-status").classList.toggle("well", isConnected && unreachable === 0);
  setText(byId("link-status"), unreachable > 0 ? `${unreachable} unreachable` : label);
  setText(byId("link-trouble"), trouble);
  byId("link-trouble").hidden = !trouble;
  byId("forget-token").hidden = !hasToken || state === "needs-token";
  byId("sign-in").hidden = state !== "needs-token";
  byId("token-refused").hidden = !hasToken;
  if (state === "needs-token" || isConnected) byId("inbox").hidden = !isConnected;
  drawWaitingCount(rows.flatMap(({ requests }) => requests).filter(({ isUnreachable }) => !isUnreachable).length);
}

/** @param {number} count */
function drawWaitingCount(count) {
  const title = count > 0 ? `(${count}) tapline` : "tapline";
  if (document.title !== title) document.title = title;
  setText(byId("waiting-count"), count > 0 ? `${count}` : "");
  setText(byId("waiting-link"), `${count} waiting`);
  byId("waiting-link").hidden = count === 0;
}
