// Joins the link, the state and the views, and decides when to draw.

import { History } from "./history.js";
import { Link } from "./link.js";
import { codeIn, pair, takeCodeFromAddress } from "./pairing.js";
import { Push } from "./push.js";
import { Commands } from "./state/commands.js";
import { Inbox } from "./state/inbox.js";
import { onSignOutElsewhere, recallToken, rememberToken, takeTokenFromAddress, tokenIn } from "./token.js";
import { Away } from "./view/away.js";
import { reviewConfirmation } from "./view/confirm.js";
import { Detail } from "./view/detail.js";
import { drawDevice, showSignInFault } from "./view/device.js";
import { byId } from "./view/dom.js";
import { forgetDrafts } from "./view/kept.js";
import { drawFrame } from "./view/frame.js";
import { guarded } from "./view/guard.js";
import { RequestList } from "./view/requests.js";
import { chosenAddress } from "./view/route.js";
import { SessionList } from "./view/sessions.js";

/** @import { LinkState } from "./link.js" */
/**
 * @typedef {object} Page What the views share.
 * @property {Inbox} inbox
 * @property {Commands} commands
 * @property {LinkState} linkState
 * @property {History} [history]
 * @property {() => void} redraw Soon, and once for a burst of calls.
 * @property {() => void} drawNow
 */

/** Animation frames would stop in a hidden tab, and so would its title. */
const DRAW_DELAY_MS = 50;

const link = new Link({ onState, onReplay, onMessage });
/** @type {Page} */
const page = {
  inbox: new Inbox(),
  commands: new Commands((command) => link.send(command)),
  linkState: "connecting",
  redraw: () => void (drawTimer ||= setTimeout(page.drawNow, DRAW_DELAY_MS)),
  drawNow: () => guarded(draw),
};
const push = new Push(page.redraw);
const requests = new RequestList(page);
const sessions = new SessionList(page);
const away = new Away(page);
const detail = new Detail(page);

let drawTimer = 0;
/** Halfway through a replay, requests that were answered long ago look open. */
let isReplaying = true;
/** Only a token that was just given is stored, lest a reconnection undo a sign-out. */
let isTokenNew = false;

/** @param {LinkState} state */
function onState(state) {
  [isReplaying, page.linkState] = [false, state];
  if (state === "live" && isTokenNew) rememberToken(link.token);
  if (state === "live") push.resume(link.token);
  if (state === "live" || state === "watch-only") {
    isTokenNew = false;
    page.history = new History(page.inbox, link.token, page.redraw);
  }
  page.drawNow();
}

function onReplay() {
  isReplaying = true;
  page.inbox.beginReplay();
}

/** @param {any} message */
function onMessage(message) {
  if (message.type === "hello") page.commands.you = message.you;
  if (message.type === "hello" && message.you?.role === "agent") return turnAway("That token is a machine’s, which can report but not read.");
  if (message.type === "closing" && message.reason === "revoked") return turnAway("This device’s access was revoked.");
  page.inbox.take(message);
  page.commands.take(message);
  // The relay shed events that this page was too slow for, and a new connection replays them.
  if (message.type === "partial" && message.dropped > 0) link.connect();
  page.redraw();
}

function draw() {
  clearTimeout(drawTimer);
  drawTimer = 0;
  if (isReplaying) return;
  page.inbox.trim(detail.session);
  const [rows, now] = [page.inbox.rows(), Date.now()];
  drawFrame(page.linkState, link.token !== "", rows);
  away.draw();
  detail.draw(rows, now, () => {
    requests.draw(rows, detail.session, now);
    sessions.draw(rows, detail.session, now);
  });
  requests.reveal();
  drawDevice(page.commands.you, push);
  if (page.linkState === "live") push.tidy(rows);
  reviewConfirmation();
}

/** @param {string} token */
function signIn(token) {
  showSignInFault("");
  isTokenNew = true;
  link.connect(token);
}

/** @param {string} code */
async function signInByCode(code) {
  const { token, fault } = await pair(code);
  // The code is spent, so the token is kept even if the connection fails.
  if (token) rememberToken(token);
  signIn(token || link.token || recallToken());
  showSignInFault(fault);
}

/** @param {string} why */
function turnAway(why) {
  if (recallToken() === link.token) rememberToken("");
  signOut();
  showSignInFault(why);
}

function signOut() {
  forgetDrafts();
  Object.assign(page, { inbox: new Inbox(), history: undefined });
  link.close();
}

addEventListener("hashchange", () => {
  const [token, left] = [takeTokenFromAddress(), detail.session];
  const code = takeCodeFromAddress();
  if (token) signIn(token);
  else if (code) signInByCode(code);
  page.drawNow();
  if (chosenAddress()) detail.focus();
  else sessions.focus(left);
});
addEventListener("keydown", ({ key, target }) => {
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
  if (key === "Escape" && !isTyping && chosenAddress() && !document.querySelector("dialog[open]")) location.hash = "";
});
document.addEventListener("visibilitychange", () => document.hidden || link.probe());
byId("sign-in").addEventListener("submit", (submission) => {
  submission.preventDefault();
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  const code = codeIn(field.value);
  if (code) signInByCode(code);
  else signIn(tokenIn(field.value));
  field.value = "";
});
byId("forget-token").addEventListener("click", () => {
  push.turnOff();
  rememberToken("");
  signOut();
});
onSignOutElsewhere(signOut);
setInterval(() => document.hidden || page.redraw(), 1000);

const [given, givenCode] = [takeTokenFromAddress(), takeCodeFromAddress()];
if (given) signIn(given);
else if (givenCode) signInByCode(givenCode);
else link.connect(recallToken());
