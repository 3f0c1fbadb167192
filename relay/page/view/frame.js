// What surrounds the inbox: the tab's title, the state of the link, and the sign-in form.

import { byId, setText } from "./dom.js";

/** @import { LinkState } from "../link.js" */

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
  blocked: {
    label: "Reconnecting",
    trouble: "The relay answers, but its WebSocket does not. A proxy must pass WebSockets and the Host header.",
  },
};

/** @param {LinkState} state @param {boolean} hasToken */
export function drawLinkState(state, hasToken) {
  const { label, trouble = "" } = STATES[state];
  document.body.dataset.link = state;
  setText(byId("link-status"), label);
  setText(byId("link-trouble"), trouble);
  byId("link-trouble").hidden = !trouble;
  byId("forget-token").hidden = state !== "live";
  byId("sign-in").hidden = state !== "needs-token";
  byId("token-refused").hidden = !hasToken;
  if (state === "needs-token") byId("inbox").hidden = true;
  if (state === "live" || state === "watch-only") byId("inbox").hidden = false;
}

/** @param {number} count */
export function drawWaitingCount(count) {
  const title = count > 0 ? `(${count}) tapline` : "tapline";
  if (document.title !== title) document.title = title;
  setText(byId("waiting-count"), count > 0 ? `${count}` : "");
  setText(byId("waiting-link"), `${count} waiting`);
  byId("waiting-link").hidden = count === 0;
}
