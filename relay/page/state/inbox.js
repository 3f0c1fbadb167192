// Every session that the page knows of, and what in them waits for a person.

import { asList, timeOf } from "./event.js";
import { Session, forgetOldest } from "./session.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {{ key: string, session: Session, event: AepEvent }} Request */

// Past these, the quietest session is forgotten, or its timeline is.
const MAX_SESSIONS = 2000;
const MAX_EVENTS = 100_000;
const MAX_SENDERS = 1000;

const URGENCY = ["waiting", "working"];

export class Inbox {
  /** @type {Map<string, Session>} */
  sessions = new Map();
  /** Who sent each command. @type {Map<string, string>} */
  senders = new Map();
  /** The commands accepted by each session's connected emitter. @type {Map<string, unknown[]>} */
  #claims = new Map();
  #connection = 0;
  /** The last connection whose replay has ended. */
  #caughtUpOn = 0;

  beginReplay() {
    this.#connection += 1;
  }

  /** The first roster on a connection follows the replay, and so ends it. @param {any[]} entries */
  takeRoster(entries) {
    this.#caughtUpOn = this.#connection;
    this.#claims = new Map(entries.map((entry) => [entry.session, asList(entry.control?.accepts)]));
    for (const session of this.sessions.values()) session.wasClaimed ||= this.#claims.has(session.name);
  }

  /** @param {AepEvent} event */
  take(event) {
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
  }

  /** Keeps memory bounded. Call it after each burst of events. */
  trim() {
    const latestFirst = [...this.sessions.values()].sort((one, other) => other.lastTime - one.lastTime);
    let events = 0;
    latestFirst.forEach((session, index) => {
      events += session.events.length;
      if (events > MAX_EVENTS) session.events = [];
      if (index >= MAX_SESSIONS && this.stateOf(session) !== "waiting") this.sessions.delete(session.key);
    });
  }

  /** The longest wait first. @returns {Request[]} */
  waiting() {
    const requests = [...this.sessions.values()].flatMap((session) =>
      session.openRequests(this.#caughtUpOn).map((event) => ({ key: keyOf(event.source, event.id), session, event })),
    );
    return requests.sort((one, other) => timeOf(one.event) - timeOf(other.event));
  }

  /** Waiting, then working, then the rest; by the start of their latest run, which seldom changes. */
  listed() {
    const rows = [...this.sessions.values()]
      .filter((session) => session.isListed)
      .map((session) => {
        const state = this.stateOf(session);
        const urgency = URGENCY.includes(state) ? URGENCY.indexOf(state) : URGENCY.length;
        const since = session.latestRun ? timeOf(session.latestRun.first) : session.lastTime;
        return { session, state, urgency, since };
      });
    return rows.sort((one, other) => one.urgency - other.urgency || other.since - one.since);
  }

  /** @param {Session} session */
  stateOf(session) {
    if (session.openRequests(this.#caughtUpOn).length > 0) return "waiting";
    const isLost = session.heardOn < this.#caughtUpOn || (session.wasClaimed && !this.#claims.has(session.name));
    if (session.openRun) return isLost ? "unknown" : "working";
    if (session.ended) return "ended";
    if (session.latestRun?.end?.type === "run.failed") return "failed";
    return session.latestRun?.end?.type === "run.cancelled" ? "cancelled" : "idle";
  }

  /** @param {Session} session */
  parentOf(session) {
    return this.sessions.get(keyOf(session.source, session.parentName));
  }

  /** @param {Session} session @param {string} command */
  accepts(session, command) {
    return this.#claims.get(session.name)?.includes(command) ?? false;
  }
}

/** Session names and event ids are unique only within their source. @param {string[]} parts */
const keyOf = (...parts) => JSON.stringify(parts);
