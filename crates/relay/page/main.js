// Joins the link, the state and the views, and decides when to draw.

import { History } from "./history.js";
import { isCurrent } from "./link.js";
import { commands, drawNow, link, page, redraw } from "./page.js";
import { push } from "./push.js";
import { followAddress, forgetEverything, isSigningIn, onGreeting, onRefusal, startSigningIn, turnAway } from "./sign-in.js";
import { asNumber } from "./state/event.js";
import { reloadOnce, reviewStoredPage } from "./stored-page.js";
import { drawAway } from "./view/away.js";
import { isConfirming, refuseConfirmation, reviewConfirmation } from "./view/confirm.js";
import { drawDetail, revealEntry, shownView } from "./view/detail.js";
import { drawDevice } from "./view/device.js";
import { byId } from "./view/dom.js";
import { drawFrame } from "./view/frame.js";
import { lastLookAt, noteLooks } from "./view/looks.js";
import { drawNewTask } from "./view/new-task.js";
import { drawRequests, revealRequest } from "./view/requests.js";
import { chosenAddress, chosenScreen } from "./view/route.js";
import { keepPlace } from "./view/scrolling.js";
import { drawSessions, focusRow } from "./view/sessions.js";

/** An emitter tries again within 5 s, and then sends its open requests. */
const EMITTERS_RETURN_MS = 7000;

let newRelayTimer = 0;
let isOutdated = false;

/** @param {boolean} isNews */
function onState(isNews) {
  const { state } = link;
  if (state === "needs-token") {
    forgetEverything();
    if (onRefusal()) return;
  }
  if (isNews && ["needs-token", "down", "blocked"].includes(state)) reviewVersion();
  if (state === "live") push.review(link.token);
  drawNow();
}

/** @param {any[]} events */
function onWaiting(events) {
  page.inbox.preview(events);
  drawNow();
}

/** @param {any} hello */
function onHello({ you, recovering, uptime_ms = EMITTERS_RETURN_MS }) {
  // A fleet whose store has just come back has lost its emitters as a new relay has.
  const uptime = recovering ? 0 : asNumber(uptime_ms);
  commands.you = you;
  clearTimeout(newRelayTimer);
  page.isRelayNew = uptime < EMITTERS_RETURN_MS;
  newRelayTimer = setTimeout(() => (page.isRelayNew = false), EMITTERS_RETURN_MS - uptime);
  onGreeting(you);
  reviewVersion();
}

/** @param {any[]} messages */
function onReplay(messages) {
  page.inbox.beginReplay();
  messages.forEach(onMessage);
  page.history = new History(page.inbox);
}

/** @param {any} message */
function onMessage(message) {
  if (message.type === "closing" && message.reason === "revoked") return turnAway("This device’s access was revoked.");
  page.inbox.take(message);
  commands.take(message);
  // The relay shed events that this page was too slow for, and a new connection replays them.
  if (message.type === "partial" && message.dropped > 0) link.connect();
  redraw();
}

async function reviewVersion() {
  isOutdated = await reviewStoredPage();
  if (isOutdated) drawNow();
}

function draw() {
  // Drafts outlast a reload, but these would not.
  if (isOutdated && !isConfirming() && !isSigningIn() && !commands.isBusy) reloadOnce();
  page.inbox.trim(shownView()?.session);
  page.inbox.lastLook = lastLookAt;
  const [rows, now] = [page.inbox.rows(), link.clock.now() ?? Date.now()];
  keepPlace(shownView, () => {
    drawFrame(rows, now);
    drawDevice();
    drawNewTask();
    drawAway();
    drawDetail(rows, now);
    drawRequests(rows, shownView()?.session, now);
    drawSessions(rows, shownView()?.session, now);
  });
  revealRequest();
  revealEntry();
  const shown = document.hidden ? undefined : shownView()?.session;
  if (shown && chosenAddress()) noteLooks([shown]);
  if (isCurrent(link.state)) link.watch(shown?.name ?? "");
  if (isCurrent(link.state) && !page.isRelayNew) push.tidy(rows);
  reviewConfirmation();
}

/** @param {string} part Its id. */
const focusTitle = (part) => byId(part).querySelector("h2")?.focus({ preventScroll: true });

addEventListener("hashchange", () => {
  const left = shownView()?.session;
  refuseConfirmation();
  followAddress();
  drawNow();
  if (chosenScreen() === "device") focusTitle("device");
  else if (chosenScreen() === "new") focusTitle("new-task");
  else if (chosenAddress()) focusTitle("detail");
  else focusRow(left);
});
addEventListener("keydown", ({ key, target }) => {
  const isTyping = target instanceof Element && target.matches("textarea, input:not([type=checkbox])");
  if (key === "Escape" && !isTyping && (chosenAddress() || chosenScreen()) && !isConfirming()) location.hash = "";
});
document.addEventListener("visibilitychange", redraw);
setInterval(() => document.hidden || redraw(), 1000);

link.listener = { onState, onWaiting, onHello, onReplay, onMessage };
page.draw = draw;
startSigningIn();
