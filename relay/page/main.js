// Joins the link, the state and the views, and decides when to draw.

import { Link } from "./link.js";
import { Commands } from "./state/commands.js";
import { Inbox } from "./state/inbox.js";
import { recallToken, rememberToken, takeTokenFromAddress, tokenIn } from "./token.js";
import { Detail } from "./view/detail.js";
import { byId } from "./view/dom.js";
import { drawLinkState, drawWaitingCount } from "./view/frame.js";
import { RequestList } from "./view/requests.js";
import { SessionList, selectedKey } from "./view/sessions.js";

/** A burst of events is drawn once. Animation frames would stop in a hidden tab, and so its title. */
const DRAW_DELAY_MS = 50;

const inbox = new Inbox();
const link = new Link({ onState, onReplay, onMessage });
const commands = new Commands((command) => link.send(command));
const requests = new RequestList(inbox, commands, drawSoon);
const sessions = new SessionList(inbox, drawSoon);
const detail = new Detail(inbox, commands, drawSoon);

let drawTimer = 0;
/** Halfway through a replay, requests that were answered long ago look open. */
let isReplaying = true;

/** @param {import("./link.js").LinkState} state */
function onState(state) {
  isReplaying = false;
  if (state === "live") rememberToken(link.token);
  drawLinkState(state, link.token !== "");
  draw();
}

function onReplay() {
  isReplaying = true;
  inbox.beginReplay();
}

/** @param {any} message */
function onMessage(message) {
  commands.take(message);
  if (message.type === "roster") inbox.takeRoster(message.entries);
  else if (message.type.includes(".")) inbox.take(message);
  drawSoon();
}

function drawSoon() {
  drawTimer ||= setTimeout(draw, DRAW_DELAY_MS);
}

function draw() {
  clearTimeout(drawTimer);
  drawTimer = 0;
  if (isReplaying) return;
  inbox.trim();
  const [waiting, listed, now] = [inbox.waiting(), inbox.listed(), Date.now()];
  const chosen = inbox.sessions.get(selectedKey());
  // A wide window has room for a timeline before one is chosen.
  const shown = chosen ?? detail.session ?? listed[0]?.session;
  document.body.classList.toggle("has-choice", chosen !== undefined);
  drawWaitingCount(waiting.length);
  requests.draw(waiting, now);
  sessions.draw(listed, shown, now);
  detail.draw(shown, now);
}

addEventListener("hashchange", () => {
  const token = takeTokenFromAddress();
  if (token) link.connect(token);
  draw();
  if (selectedKey()) detail.focus();
  else sessions.focus(detail.session);
});
addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && selectedKey() && !document.querySelector("dialog[open]")) location.hash = "";
});
document.addEventListener("visibilitychange", () => document.hidden || link.probe());
byId("sign-in").addEventListener("submit", (submission) => {
  submission.preventDefault();
  link.connect(tokenIn(/** @type {HTMLInputElement} */ (byId("token")).value));
});
byId("forget-token").addEventListener("click", () => {
  rememberToken("");
  location.reload();
});
setInterval(() => document.hidden || drawSoon(), 1000);

link.connect(takeTokenFromAddress() || recallToken());
