// Every session that the page knows of, and what in them waits for a person.

import { asList, asNumber, asText, forgetOldest, timeOf } from "./event.js";
import { endingOf } from "./outcome.js";
import { Roster } from "./roster.js";
import { POLICY, Session, TRACES_LOST } from "./session.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {{ key: string, session: Session, event: AepEvent, detail?: AepEvent, isUnreachable: boolean }} Request */
/** @typedef {"waiting" | "unreachable" | "failed" | "retrying" | "working" | "idle" | "ended"} State */
/** @typedef {"waiting" | "failed" | "stopped" | "question" | "unread"} Need */
/** @typedef {{ session: Session, state: State, requests: Request[], need?: Need, isNews: boolean }} Row `isNews` if its need arose since the last look. */

// Past these, the quietest session is forgotten, or its conversation is.
const MAX_SESSIONS = 2000;
const MAX_EVENTS = 100_000;
const MAX_SENDERS = 1000;

/** A request that a rule is answering is shown only if it is still open after this long. */
const RULED_MS = 3000;

const NEEDS = ["waiting", "failed", "stopped", "question", "unread"];
const URGENCY = { waiting: 0, unreachable: 1, failed: 1, retrying: 2, working: 3, idle: 4, ended: 4, unused: 5 };
/** Trouble that is older than this no longer comes first. */
export const DAY_MS = 86_400_000;

export class Inbox {
  /** @type {Map<string, Session>} */
  sessions = new Map();
  /** Who sent each command. @type {Map<string, string>} */
  senders = new Map();
  roster = new Roster();
  /** Open requests that the relay says it no longer holds. */
  evicted = 0;
  /** Grows as the person asks for earlier sessions. */
  room = MAX_SESSIONS;
  /** When the person last looked at a session. @type {(session: Session) => number} */
  lastLook = () => Infinity;
  #connection = 0;
  /** The last connection whose replay has ended. */
  #caughtUpOn = -1;

  beginReplay() {
    this.#connection += 1;
    this.evicted = 0;
    this.roster.reconnect();
  }

  /** Takes an event or a frame from the relay. @param {any} message */
  take(message) {
    if (message.type === "partial") {
      this.evicted ||= asNumber(message.requests);
    } else if (message.type === "machines") {
      this.roster.takeMachines(asList(message.machines));
    } else if (message.type === "roster") {
      // The first on a connection follows the replay, and so ends it.
      this.#caughtUpOn = this.#connection;
      this.roster.take(message.entries, this.sessions.values());
    } else if (message.type.includes(".")) {
      const session = this.recall(message);
      if (session && this.#caughtUpOn === this.#connection) this.roster.hear(session);
    }
  }

  /** Takes the open requests ahead of a replay. Until its roster comes, their agents count as within reach. @param {AepEvent[]} events */
  preview(events) {
    for (const event of events) {
      const session = this.recall(event);
      if (session) this.roster.hear(session);
    }
  }

  /** Takes an event that is no sign of life, such as one from the journal. @param {AepEvent} event */
  recall(event) {
    if (!event.session) return;
    if (event.seq === undefined) {
      this.senders.set(event.id, event.agent);
      forgetOldest(this.senders, MAX_SENDERS);
      return;
    }
    const key = keyOf(event.source, event.session);
    const session = this.sessions.get(key) ?? new Session(key, event);
    this.sessions.set(key, session);
    session.take(event, this.#connection);
    return session;
  }

  /** Keeps memory bounded. Call it after each burst of events. @param {Session} [spared] */
  trim(spared) {
    const latestFirst = [...this.sessions.values()].sort((one, other) => other.lastTime - one.lastTime);
    let events = 0;
    latestFirst.forEach((session, index) => {
      if (session === spared) return;
      events += session.events.length;
      if (events > MAX_EVENTS) session.events = [];
      if (index >= this.room && session.openAsks.length === 0 && !session.isEmitters) this.sessions.delete(session.key);
    });
  }

  /** What needs the person first; then by the start of the latest run, which seldom changes. @returns {Row[]} */
  rows() {
    const rows = [...this.sessions.values()].filter(({ isListed }) => isListed).map((session) => this.rowOf(session));
    const latest = rows.reduce((time, { session }) => Math.max(time, session.lastTime), 0);
    const urgency = (/** @type {Row} */ { session, state, need, isNews }) => {
      if (need && (isNews || need === "waiting")) return NEEDS.indexOf(need) - NEEDS.length;
      if (state === "ended" && !session.latestRun) return URGENCY.unused;
      return URGENCY[state] === URGENCY.failed && latest - session.lastTime > DAY_MS ? URGENCY.idle : URGENCY[state];
    };
    const since = (/** @type {Row} */ { session }) => (session.latestRun ? timeOf(session.latestRun.first) : session.lastTime);
    return rows.sort((one, other) => urgency(one) - urgency(other) || since(other) - since(one));
  }

  /** @param {Session} session @returns {Row} */
  rowOf(session) {
    const isAway = this.roster.lacks(session);
    // An emitter that returns sends its open requests again: one that it left out has ended unseen.
    const isWhole = this.roster.has(session) && this.evicted === 0;
    const requests = session.openAsks
      .filter(({ heardOn }) => heardOn >= this.#caughtUpOn || !isWhole)
      .filter((ask) => !isBeingRuled(ask) && !this.roster.isRevoked(session))
      .map(({ event, detail }) => {
        const isUnreachable = isAway || session.lostSince(event);
        return { key: keyOf(event.source, event.id), session, event, detail, isUnreachable };
      });
    const [state, end] = [stateOf(session, requests, isAway), session.latestRun?.end];
    const isUnseen = end !== undefined && timeOf(end) > this.lastLook(session);
    const need = needOf(session, state, isUnseen);
    return { session, state, requests, need, isNews: isUnseen && need !== undefined && need !== "waiting" };
  }

  /** Why rules are not in force as they are written, once for each machine and fault. */
  policyProblems() {
    const connected = [...this.sessions.values()].filter((session) => session.isEmitters && this.roster.has(session));
    const problems = connected.map((session) => [session.host, asText(session.latest(POLICY)?.data?.problem)]);
    return [...new Set(problems.filter(([, problem]) => problem).map(([host, problem]) => `On ${host}: ${problem}.`))];
  }

  /** @param {Session} session */
  parentOf(session) {
    return this.sessions.get(keyOf(session.source, session.parentName));
  }

  /** @param {Session} session */
  predecessorOf(session) {
    return this.sessions.get(keyOf(session.source, session.predecessorName));
  }

  /** @param {Session} cleared */
  successorOf(cleared) {
    return [...this.sessions.values()].find(({ source, predecessorName }) => source === cleared.source && predecessorName === cleared.name);
  }

  /** The emitters that have said, within a day, that their record has a hole. @param {number} now */
  withHoles(now) {
    return [...this.sessions.values()].filter((session) => [session.latest(TRACES_LOST)].some((loss) => loss && now - timeOf(loss) < DAY_MS));
  }

  /** @param {Session} parent */
  subagentsOf(parent) {
    return [...this.sessions.values()].filter(({ source, parentName }) => source === parent.source && parentName === parent.name);
  }
}

/** Where clocks differ, it is shown. @param {{ event: AepEvent, detail?: AepEvent }} ask */
export const isBeingRuled = ({ event, detail }) =>
  ["allow", "deny"].includes(detail?.data?.verdict) && Math.abs(Date.now() - timeOf(event)) < RULED_MS;

/** Sessions cut off in the midst of work, but for those of days gone by. @param {Row[]} rows @param {number} now */
export const cutOffIn = (rows, now) => rows.filter(({ session, state }) => state === "unreachable" && now - session.lastTime < DAY_MS);

/** The longest wait first. @param {Row[]} rows */
export const requestsIn = (rows) => rows.flatMap(({ requests }) => requests).sort((one, other) => timeOf(one.event) - timeOf(other.event));

/** @param {Session} session @param {Request[]} requests @param {boolean} isAway @returns {State} */
function stateOf(session, requests, isAway) {
  if (requests.length > 0) return requests.every(({ isUnreachable }) => isUnreachable) ? "unreachable" : "waiting";
  const run = session.openRun;
  if (endingOf(session.latestRun) === "failed") return "failed";
  if (!run) return session.hasEnded ? "ended" : "idle";
  if (isAway || session.lostSince(run.first)) return "unreachable";
  return session.status?.subject === "retry" ? "retrying" : "working";
}

/** @param {Session} session @param {State} state @param {boolean} isUnseen Its latest run's end. @returns {Need | undefined} */
function needOf(session, state, isUnseen) {
  if (state === "waiting" || state === "failed") return state;
  const [ending, data] = [endingOf(session.latestRun), session.latestRun?.end?.data];
  if (session.parentName || state === "unreachable") return undefined;
  if (ending !== "finished") return ending === "cancelled" && data?.by === "policy" ? "stopped" : undefined;
  return data?.question === true ? "question" : isUnseen ? "unread" : undefined;
}

/** Session names and event ids are unique only within their source. @param {string[]} parts */
export const keyOf = (...parts) => JSON.stringify(parts);
