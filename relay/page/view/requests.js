// The list of the requests that wait, and what to say when it is empty or may not be whole.

import { timeOf } from "../state/event.js";
import { cutOffIn, requestsIn } from "../state/inbox.js";
import { Card } from "./card.js";
import { arrange, byId, notice, refill } from "./dom.js";
import { forgetDraft, isHidden } from "./kept.js";
import { age, counted } from "./format.js";
import { chosenAddress, chosenRequest } from "./route.js";
import { prose } from "./text.js";

/** @import { Page } from "../main.js" */
/** @import { Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */

export class RequestList {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #page;
  /** The request that an alert's link was last followed to. */
  #revealed = "";

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  /** @param {Row[]} rows @param {Session | undefined} shown @param {number} now */
  draw(rows, shown, now) {
    const wanted = requestsIn(rows).filter(({ key, isUnreachable }) => !(isUnreachable && isHidden(key)));
    const open = new Map(wanted.map((request) => [request.key, request]));
    const counts = new Map(rows.map(({ session, requests }) => [session, requests.length]));
    for (const [key, request] of open) {
      const card = this.#cards.get(key);
      if (!card || card.isDismissed || card.request.detail?.id !== request.detail?.id) this.#cards.set(key, new Card(request, this.#page));
    }
    for (const [key, card] of this.#cards) {
      const { session, event } = card.request;
      if (open.has(key) || (counts.has(session) && card.lingers(now))) continue;
      // Not to the next card, where a second press of Enter would allow it unread.
      if (card.root.contains(document.activeElement)) byId("waiting-title").focus({ preventScroll: true });
      // A request with no known end may be sent again.
      if (session.asks.get(event.id)?.end) forgetDraft(key);
      this.#cards.delete(key);
    }

    const cards = [...this.#cards.values()];
    for (const card of cards) {
      const { key, session } = card.request;
      card.draw(open.get(key), (counts.get(session) ?? 1) - 1, now);
      card.root.classList.toggle("of-shown", session === shown);
    }
    cards.sort(({ request: one }, { request: other }) => +one.isUnreachable - +other.isUnreachable || timeOf(one.event) - timeOf(other.event));
    arrange(byId("requests"), cards.map((card) => card.root));

    const doubts = this.#doubts(rows, now);
    const problems = this.#page.inbox.policyProblems();
    refill(byId("doubts"), [doubts, problems], () => [
      doubts.length > 0 && notice("warning", `This list may be incomplete. ${doubts.join(" ")}`),
      ...problems.map((problem) => notice("warning", prose(problem))),
    ]);
    const pages = this.#page.history?.sessions;
    const isStillReading = pages?.state === "loading" && !pages.earliest;
    byId("nothing-waiting").hidden = cards.length > 0 || doubts.length > 0 || isStillReading;
  }

  /** Brings the request that the address names into view, once. */
  reveal() {
    const id = chosenRequest();
    if (id === this.#revealed) return;
    const card = [...this.#cards.values()].find(({ request }) => request.event.id === id && request.session.name === chosenAddress()?.name);
    this.#revealed = card ? id : "";
    card?.root.scrollIntoView({ block: "start" });
  }

  /** Why something might wait that is not in the list. @param {Row[]} rows @param {number} now */
  #doubts(rows, now) {
    const { inbox, linkState } = this.#page;
    if (linkState !== "live" && linkState !== "watch-only") return ["The page is not connected to the relay."];
    const unreachable = cutOffIn(rows, now).map(({ session }) => session);
    const departed = inbox.roster.departed([...inbox.sessions.values()]).filter(({ source }) => !unreachable.some((session) => session.source === source));
    return [
      unreachable.length > 0 && `${counted(unreachable.length, "session")} with work under way cannot be reached.`,
      ...inbox.roster.away.map(({ name, since }) => `${name} is away${since ? ` (for ${age(now - Date.parse(since))})` : ""}.`),
      ...departed.map(({ agent, host }) => `${agent}${host && ` on ${host}`} is no longer connected.`),
      inbox.evicted > 0 && `The relay ran out of room: up to ${inbox.evicted} more may be waiting.`,
    ].filter((doubt) => doubt !== false);
  }
}
