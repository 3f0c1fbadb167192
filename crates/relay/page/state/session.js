// What is known of one session. Events may come twice and in any order; the result is the same.

import { asList, asText, byPosition, forgetOldest, hasContent, later, timeOf } from "./event.js";
import { usageOf } from "./usage.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {{ id: string, first: AepEvent, end?: AepEvent }} Run */
/**
 * @typedef {object} Ask All that has been heard of one request.
 * @property {AepEvent} [event]
 * @property {AepEvent} [detail]
 * @property {AepEvent} [answer]
 * @property {AepEvent} [end]
 * @property {number} heardOn The last connection to the relay on which the request itself came.
 */
/** @typedef {{ id: string, status: string, title: string }} Todo */

// Past each of these, the oldest is forgotten; of asks, a closed one if there is any.
const MAX_EVENTS = 2000;
const MAX_RUNS = 10_000;
const MAX_ASKS = 5000;
const MAX_TASKS = 1000;
const MAX_TITLE_CHARACTERS = 120;
const LONG_TITLE = new RegExp(`^(.{${MAX_TITLE_CHARACTERS}}).+`, "su");
/** Where in a project tapline and Claude Code make worktrees of it. */
const WORKTREES = /\/\.(?:tapline|claude)\/worktrees\//;

export const RUN_ENDINGS = ["run.finished", "run.failed", "run.cancelled"];
const DETAIL = "x.tapline.attention.detail";
export const AWAY = "x.tapline.away.changed";
export const TRACES_LOST = "x.tapline.traces.lost";
export const POLICY = "x.tapline.policy.changed";
export const OFFERED = "x.tapline.start.offered";
export const LIMIT = "x.tapline.limit.reached";
export const SCHEDULE = "x.tapline.schedule.changed";
export const CHANGES = "x.tapline.session.changes";
/** These two tell of a run while it is open. Each replaces the last, and neither is in a journal. */
export const WRITING = "x.tapline.message.partial";
export const RUN_USAGE = "x.tapline.run.usage";
const SNAPSHOT = "x.tapline.session.updated";
/** Of these types, only the latest event matters to a session's row. */
const KEPT_LATEST = new Set([
  ...[SNAPSHOT, DETAIL, "session.started", "session.ended", "progress.status", "tool.requested", "message.agent.replied"],
  ...["x.tapline.todos.updated", "x.tapline.feed.lost", "x.tapline.feed.restored", AWAY, POLICY, TRACES_LOST, OFFERED],
  ...[CHANGES, LIMIT, SCHEDULE, WRITING, RUN_USAGE],
]);

export class Session {
  /** In position order. @type {AepEvent[]} */
  events = [];
  /** Grows as the person asks for earlier events. */
  room = MAX_EVENTS;
  /** @type {Map<string, Run>} */
  runs = new Map();
  /** @type {Map<string, Ask>} */
  asks = new Map();
  /** @type {Run | undefined} */
  latestRun;
  /** False while it has only vendor events, and for an emitter's own session. */
  isListed = false;
  /** Whether tapline emits it, so that advice about tapline's flags applies. */
  isTaplines = false;
  /** Whether anything but its requests has carried free text. */
  hasContent = false;
  /** Grows with each change, so that views can skip the rest. */
  revision = 0;
  lastTime = 0;
  /** @type {Map<string, AepEvent>} */
  #latest = new Map();
  /** @type {Map<string, { first: AepEvent, last: AepEvent, title: string }>} */
  #tasks = new Map();

  /** @param {string} key @param {AepEvent} event */
  constructor(key, event) {
    this.key = key;
    this.source = event.source;
    this.name = event.session ?? "";
    this.agent = event.agent;
    this.isEmitters = this.name.startsWith(`tapline-${event.agent}`);
    this.host = /^aep:\/\/([^/]+)/.exec(event.source)?.[1] ?? "";
  }

  /** @param {AepEvent} event @param {number} connection */
  take(event, connection) {
    const { type } = event;
    this.revision += 1;
    this.lastTime = Math.max(this.lastTime, timeOf(event));
    this.isListed ||= !this.isEmitters && (!type.startsWith("x.") || type === SNAPSHOT);
    this.isTaplines ||= type.startsWith("x.tapline.");
    this.hasContent ||= hasContent(event) && !type.includes("attention.");
    if (type !== WRITING && type !== RUN_USAGE) this.#record(event);
    if (KEPT_LATEST.has(type)) this.#latest.set(type, later(this.#latest.get(type), event));
    if (event.run) this.#noteRun(event.run, event);
    if (type.startsWith("progress.task.")) this.#noteTask(event);

    const about = event.subject ?? event.cause ?? "";
    if (type === "attention.requested") Object.assign(this.#ask(event.id), { event, heardOn: connection });
    else if (type === DETAIL) this.#ask(about).detail = event;
    else if (type === "attention.answered") this.#ask(about).answer = event;
    else if (type === "attention.resolved" || type === "attention.timeout") this.#ask(about).end = event;
  }

  /** @param {string} type One of KEPT_LATEST. */
  latest(type) {
    return this.#latest.get(type);
  }

  /** Requests with no known end. */
  get openAsks() {
    return [...this.asks.values()].flatMap(({ event, detail, answer, end, heardOn }) =>
      event && !answer && !end && !this.endedAfter(event) ? [{ event, detail, heardOn }] : [],
    );
  }

  get openRun() {
    const run = this.latestRun;
    return run && !run.end && !this.endedAfter(run.first) ? run : undefined;
  }

  /** An ended session can be resumed. */
  get hasEnded() {
    const beginnings = [this.latest("session.started"), this.latestRun?.first];
    return this.#latest.has("session.ended") && beginnings.every((event) => !event || this.endedAfter(event));
  }

  /** @param {AepEvent} event */
  endedAfter(event) {
    const ended = this.latest("session.ended");
    return ended !== undefined && byPosition(event, ended) < 0;
  }

  /** What the agent last said before this event, since the person last spoke or it last asked. @param {AepEvent} event */
  wordsBefore(event) {
    const last = this.events.findLast((held) => /^(message\.|attention\.requested)/.test(held.type) && byPosition(held, event) < 0);
    return last?.type === "message.agent.replied" ? last : undefined;
  }

  /** Whether the way to the agent went down after this event, and is down still. @param {AepEvent} event */
  lostSince(event) {
    const lost = this.latest("x.tapline.feed.lost");
    return lost !== undefined && byPosition(event, lost) < 0 && later(this.latest("x.tapline.feed.restored"), lost) === lost;
  }

  /** The open run's latest status. */
  get status() {
    const [status, run] = [this.latest("progress.status"), this.openRun];
    return run && status && byPosition(run.first, status) <= 0 ? status : undefined;
  }

  get title() {
    const whole = this.#text(SNAPSHOT, "title") || this.#text("session.started", "label") || this.#text(DETAIL, "task");
    return whole.replace(LONG_TITLE, "$1…");
  }

  get label() {
    const isUnused = this.isTaplines && this.hasContent && !this.latestRun && this.asks.size === 0;
    return this.title || (isUnused ? "New session" : this.name);
  }

  get folder() {
    return this.#text(SNAPSHOT, "cwd") || this.#text("session.started", "cwd");
  }

  get project() {
    return this.#text(SNAPSHOT, "project") || projectName(this.folder) || this.#text(DETAIL, "project");
  }

  get model() {
    return this.#text(SNAPSHOT, "model");
  }

  /** What limits a reply, and a cancel; each is empty if nothing does. */
  get limits() {
    return { reply: this.#text(SNAPSHOT, "reply"), cancel: this.#text(SNAPSHOT, "cancel") };
  }

  /** What does not wholly hold in a task that tapline started: "rules", "guards" or "context". */
  get unenforced() {
    return asList(this.latest(SNAPSHOT)?.data?.unenforced).filter(asText);
  }

  get parentName() {
    return this.#text(SNAPSHOT, "parent") || asText(this.latest("session.started")?.data?.parent?.session);
  }

  /** The session whose clearing began this one. */
  get predecessorName() {
    return this.#text(SNAPSHOT, "predecessor");
  }

  get wasCleared() {
    return this.hasEnded && this.latest("session.ended")?.data?.cleared === true;
  }

  get usage() {
    return usageOf(this.#reports);
  }

  /** How full the context was at the last answer. @returns {{ used?: unknown, size?: unknown } | undefined} */
  get context() {
    return this.#reports.filter((report) => report?.data?.context).reduce((held, report) => report && later(held, report), undefined)?.data.context;
  }

  /** The reply that is being written. */
  get writing() {
    const [partial, reply] = [this.latest(WRITING), this.latest("message.agent.replied")];
    return partial && partial.run === this.openRun?.id && later(reply, partial) === partial ? partial : undefined;
  }

  /** When a prompt that waits for its time will be sent, or 0. */
  get scheduledFor() {
    return this.latest(SCHEDULE)?.subject === "set" ? Date.parse(this.#text(SCHEDULE, "at")) || 0 : 0;
  }

  /** What each run has used: by its end, or so far. */
  get #reports() {
    const soFar = this.latest(RUN_USAGE);
    return [...this.runs.values()].map(({ id, end }) => end ?? (soFar?.run === id ? soFar : undefined));
  }

  /** @returns {Todo[]} */
  get todos() {
    const list = this.latest("x.tapline.todos.updated");
    if (list) {
      const todos = asList(list.data?.todos).filter((todo) => asText(todo?.id));
      return todos.map(({ id, status }) => ({ id, status: asText(status), title: this.#tasks.get(id)?.title ?? "" }));
    }
    return [...this.#tasks]
      .sort(([, one], [, other]) => byPosition(one.first, other.first))
      .map(([id, { last, title }]) => ({ id, status: last.type.endsWith("completed") ? "completed" : "pending", title }));
  }

  /** @param {string} type @param {string} member */
  #text(type, member) {
    return asText(this.latest(type)?.data?.[member]);
  }

  /** @param {AepEvent} event */
  #record(event) {
    const before = this.events.findLastIndex((held) => byPosition(held, event) <= 0);
    if (this.events[before]?.id === event.id) return;
    this.events.splice(before + 1, 0, event);
    if (this.events.length > this.room) this.events.shift();
  }

  /** @param {string} id @param {AepEvent} event */
  #noteRun(id, event) {
    const run = this.runs.get(id) ?? { id, first: event };
    this.runs.set(id, run);
    if (RUN_ENDINGS.includes(event.type)) run.end = event;
    const beganEarlier = byPosition(event, run.first) < 0;
    if (beganEarlier) run.first = event;
    for (const rival of beganEarlier ? this.runs.values() : [run]) {
      if (!this.latestRun || byPosition(rival.first, this.latestRun.first) > 0) this.latestRun = rival;
    }
    forgetOldest(this.runs, MAX_RUNS);
  }

  /** @param {AepEvent} event */
  #noteTask(event) {
    const id = event.subject ?? asText(event.data?.task?.id);
    const { first, last, title } = this.#tasks.get(id) ?? { first: event, last: event, title: "" };
    const earliest = byPosition(event, first) < 0 ? event : first;
    this.#tasks.set(id, { first: earliest, last: later(last, event), title: asText(event.data?.task?.title) || title });
    forgetOldest(this.#tasks, MAX_TASKS);
  }

  /** @param {string} id */
  #ask(id) {
    const ask = this.asks.get(id) ?? { heardOn: 0 };
    this.asks.set(id, ask);
    if (this.asks.size > MAX_ASKS) {
      const asks = [...this.asks];
      const [oldest] = asks.find(([, { end }]) => end) ?? asks[0];
      this.asks.delete(oldest);
    }
    return ask;
  }
}

/** A project is known by its folder's name, also in a worktree that lies inside it. @param {string} folder */
const projectName = (folder) => folder.split(WORKTREES)[0].split(/[/\\]/).findLast(Boolean);
