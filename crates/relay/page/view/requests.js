// The list of the requests that wait, and what to say when it is empty or may not be whole.

import { isCurrent } from "../link.js";
import { link, page } from "../page.js";
import { timeOf } from "../state/event.js";
import { cutOffIn, requestsIn } from "../state/inbox.js";
import { Card } from "./card.js";
import { arrange, byId, notice, refill, setText } from "./dom.js";
import { age, counted } from "./format.js";
import { forgetDraft, isHidden } from "./kept.js";
import { chosenAddress, chosenRequest } from "./route.js";
import { prose } from "./text.js";
import { isAtWork, isOnScreen, restingFor } from "./thumb.js";

/** @import { Request, Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */

/** A person who has not stirred for this long is aiming at nothing. */
const UNATTENDED_MS = 30_000;

/** In the order on show. @type {Map<string, Card>} */
let cards = new Map();
/** The request that an alert's link was last followed to. */
let revealed = "";
/** The card to go on to, since the one in view has left. @type {Card | undefined} */
let next;

/** @param {Row[]} rows @param {Session | undefined} shown @param {number} now */
export function drawRequests(rows, shown, now) {
  const { inbox, history, isRelayNew } = page;
  const wanted = requestsIn(rows).filter(({ key, isUnreachable }) => !((isUnreachable || !history) && isHidden(key)));
  const open = new Map(wanted.map((request) => [request.key, request]));
  const counts = new Map(rows.map(({ session, requests }) => [session, requests.length]));
  for (const [key, request] of open) {
    const card = cards.get(key);
    if (!card || card.isDismissed || card.request.detail?.id !== request.detail?.id) cards.set(key, new Card(request));
  }
  for (const [key, card] of cards) {
    const { session } = card.request;
    card.draw(open.get(key), (counts.get(session) ?? 1) - 1, now);
    card.root.classList.toggle("of-shown", session === shown);
  }
  const leaving = [...cards.values()].filter((card) => !card.isOpen && (!counts.has(card.request.session) || mayLeave(card)));
  remove(leaving);
  if (restingFor() >= UNATTENDED_MS) cards = new Map([...cards].sort(([, one], [, other]) => byUrgency(one.request, other.request)));
  arrange(byId("requests"), [...cards.values()].map((card) => card.root));

  const doubts = findDoubts(rows, now);
  const problems = inbox.policyProblems();
  refill(byId("doubts"), [doubts, problems], () => [
    doubts.length > 0 && notice("warning", `This list may be incomplete. ${doubts.join(" ")}`),
    ...problems.map((problem) => notice("warning", prose(problem))),
  ]);
  const isSure = isCurrent(link.state) && !isRelayNew && (history?.sessions.state !== "loading" || history.sessions.earliest !== undefined);
  const unsure = isRelayNew ? "The relay has just started. Agents may still be connecting…" : "Looking for what is waiting…";
  setText(byId("nothing-waiting"), isSure ? "Nothing is waiting for you." : unsure);
  byId("no-requests").hidden = cards.size > 0 || doubts.length > 0;
}

/** Brings into view the request that the address names, once, or else the next to answer. */
export function revealRequest() {
  const id = chosenRequest();
  if (id !== revealed) {
    const card = [...cards.values()].find(({ request }) => request.event.id === id && request.session.name === chosenAddress()?.name);
    revealed = card ? id : "";
    card?.root.scrollIntoView({ block: "start" });
  }
  const top = next?.root.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight / 2) next?.root.scrollIntoView({ block: "start" });
  next = undefined;
}

/** A card that has closed keeps its place for as long as its going would move buttons that the person may be aiming at. @param {Card} card */
function mayLeave(card) {
  if (card.isDismissed || card.hasBadNews) return card.isDismissed;
  if (card.root.offsetParent === null) return true;
  if (!card.isOver || isAtWork()) return false;
  return restingFor() >= UNATTENDED_MS || !openAfter(card).some(({ footer }) => isOnScreen(footer));
}

/** @param {Card} card */
function openAfter(card) {
  const inOrder = [...cards.values()];
  return inOrder.slice(inOrder.indexOf(card) + 1).filter(({ isOpen, root }) => isOpen && root.offsetParent !== null);
}

/** @param {Card[]} leaving */
function remove(leaving) {
  const inView = leaving.findLast(({ root }) => isOnScreen(root));
  if (inView && scrollY > 0) next = openAfter(inView)[0];
  for (const { root, request: { key, session, event } } of leaving) {
    // Not to the next card, where a second press of Enter would allow it unread.
    if (root.contains(document.activeElement)) byId("waiting-title").focus({ preventScroll: true });
    // A request with no known end may be sent again.
    if (session.asks.get(event.id)?.end) forgetDraft(key);
    cards.delete(key);
  }
}

/** Why something might wait that is not in the list. @param {Row[]} rows @param {number} now */
function findDoubts(rows, now) {
  const { inbox, history } = page;
  if (link.state === "catching-up" || (link.state === "connecting" && !history)) return [];
  if (!isCurrent(link.state)) return [link.state === "stalled" ? "The relay is not answering." : "The page is not connected to the relay."];
  const unreachable = cutOffIn(rows, now).map(({ session }) => session);
  const departed = inbox.roster.departed([...inbox.sessions.values()]).filter(({ source }) => !unreachable.some((session) => session.source === source));
  return [
    unreachable.length > 0 && `${counted(unreachable.length, "session")} with work under way cannot be reached.`,
    ...inbox.roster.away.map(({ name, since }) => `${name} is away${since ? ` (for ${age(now - Date.parse(since))})` : ""}.`),
    ...departed.map(({ agent, host }) => `${agent}${host && ` on ${host}`} is no longer connected.`),
    inbox.evicted > 0 && `The relay ran out of room: up to ${inbox.evicted} more may be waiting.`,
  ].filter((doubt) => doubt !== false);
}

/** @param {Request} one @param {Request} other */
const byUrgency = (one, other) => +one.isUnreachable - +other.isUnreachable || timeOf(one.event) - timeOf(other.event);
