// What is known of one session. Events may come twice and in any order; the result is the same.

import { asNumber, asText, byPosition, timeOf } from "./event.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {{ id: string, first: AepEvent, end?: AepEvent }} Run */
/** @typedef {{ event?: AepEvent, isClosed: boolean, heardOn: number }} Ask */

// Past each of these, the oldest is forgotten; of asks, a closed one if there is any.
const MAX_EVENTS = 2000;
const MAX_RUNS = 1000;
const MAX_ASKS = 1000;

const RUN_ENDINGS = ["run.finished", "run.failed", "run.cancelled"];

export class Session {
  /** In position order. @type {AepEvent[]} */
  events = [];
  /** @type {Map<string, Run>} */
  runs = new Map();
  /** @type {Run | undefined} */
  latestRun;
  /** @type {AepEvent | undefined} */
  started;
  /** @type {AepEvent | undefined} */
  ended;
  /** False while it has only vendor events, as an emitter's housekeeping session does. */
  isListed = false;
  /** Whether a roster has ever listed it. Emitters that use HTTP never claim a session. */
  wasClaimed = false;
  /** The last connection to the relay on which it was heard of. */
  heardOn = 0;
  /** Grows with each change, so that views can skip the rest. */
  revision = 0;
  lastTime = 0;
  /** @type {Map<string, Ask>} */
  #asks = new Map();

  /** @param {string} key @param {AepEvent} event */
  constructor(key, event) {
    this.key = key;
    this.source = event.source;
    this.name = event.session ?? "";
    this.agent = event.agent;
  }

  /** @param {AepEvent} event @param {number} connection */
  take(event, connection) {
    this.revision += 1;
    this.heardOn = connection;
    this.lastTime = Math.max(this.lastTime, timeOf(event));
    this.isListed ||= !event.type.startsWith("x.");
    this.#record(event);
    if (event.run) this.#noteRun(event.run, event);
    switch (event.type) {
      case "session.started":
        this.started = event;
        break;
      case "session.ended":
        this.ended = event;
        break;
      case "attention.requested":
        Object.assign(this.#ask(event.id), { event, heardOn: connection });
        break;
      case "attention.resolved":
      case "attention.timeout":
        this.#ask(event.subject ?? event.cause ?? "").isClosed = true;
    }
  }

  /**
   * Requests with no known end. One not heard of since `connection` may have ended unseen.
   * @param {number} connection
   */
  openRequests(connection) {
    return [...this.#asks.values()].flatMap(({ event, isClosed, heardOn }) =>
      event && !isClosed && heardOn >= connection && !this.endedAfter(event) ? [event] : [],
    );
  }

  /** @param {AepEvent} event */
  endedAfter(event) {
    return this.ended !== undefined && byPosition(event, this.ended) < 0;
  }

  get openRun() {
    const run = this.latestRun;
    return run && !run.end && !this.endedAfter(run.first) ? run : undefined;
  }

  get label() {
    return asText(this.started?.data?.label) || this.name;
  }

  get folder() {
    return asText(this.started?.data?.cwd);
  }

  get parentName() {
    return asText(this.started?.data?.parent?.session);
  }

  get usage() {
    return usageOf([...this.runs.values()]);
  }

  /** @param {AepEvent} event */
  #record(event) {
    const before = this.events.findLastIndex((held) => byPosition(held, event) <= 0);
    if (this.events[before]?.id === event.id) return;
    this.events.splice(before + 1, 0, event);
    if (this.events.length > MAX_EVENTS) this.events.shift();
  }

  /** @param {string} id @param {AepEvent} event */
  #noteRun(id, event) {
    const run = this.runs.get(id) ?? { id, first: event };
    this.runs.set(id, run);
    if (byPosition(event, run.first) < 0) run.first = event;
    if (RUN_ENDINGS.includes(event.type)) run.end = event;
    const isLatest = !this.latestRun || byPosition(run.first, this.latestRun.first) > 0;
    if (isLatest) this.latestRun = run;
    forgetOldest(this.runs, MAX_RUNS);
  }

  /** @param {string} id */
  #ask(id) {
    const ask = this.#asks.get(id) ?? { isClosed: false, heardOn: 0 };
    this.#asks.set(id, ask);
    if (this.#asks.size > MAX_ASKS) {
      const asks = [...this.#asks];
      const [oldest] = asks.find(([, { isClosed }]) => isClosed) ?? asks[0];
      this.#asks.delete(oldest);
    }
    return ask;
  }
}

/** Tokens, and cost by currency, of the runs that have ended. @param {Run[]} runs */
export function usageOf(runs) {
  /** @type {Map<string, number>} */
  const costs = new Map();
  let tokens = 0;
  for (const { end } of runs) {
    tokens += asNumber(end?.data?.["gen_ai.usage.input_tokens"]);
    tokens += asNumber(end?.data?.["gen_ai.usage.output_tokens"]);
    const currency = asText(end?.data?.cost?.currency);
    if (currency) costs.set(currency, (costs.get(currency) ?? 0) + asNumber(end?.data.cost.total));
  }
  return { tokens, costs };
}

/** @param {Map<string, unknown>} map @param {number} limit */
export function forgetOldest(map, limit) {
  const [oldest] = map.size > limit ? map.keys() : [];
  if (oldest !== undefined) map.delete(oldest);
}
