// The connection to the relay: hello, subscription, roster, liveness and reconnecting.

import { RelayClock } from "./state/clock.js";
import { RUN_USAGE, WRITING } from "./state/session.js";

/**
 * "catching-up" lasts from the hello to the end of the replay. "stalled" is an open socket that has gone silent.
 * @typedef {"connecting" | "catching-up" | "live" | "watch-only" | "stalled" | "down" | "blocked" | "full" | "needs-token"} LinkState
 */
/**
 * @typedef {object} Listener
 * @property {(isNews: boolean) => void} onState
 * @property {(events: any[]) => void} onWaiting The open requests, ahead of the replay.
 * @property {(hello: any) => void} onHello
 * @property {(messages: any[]) => void} onReplay Whole, since halfway through it requests that were answered long ago look open.
 * @property {(message: any) => void} onMessage
 */

const RETRY_MS = { first: 250, longest: 5000 };
/** A page that is in view pings this often. */
const PING_EVERY_MS = 1500;
/** After this much silence, the page no longer says that it is live. */
const STALLED_MS = 3000;
/** How long the relay has to answer: a ping or a hello; a page that has just woken, or a request. */
const PATIENCE_MS = { usual: 15_000, brief: 5000 };
/** The relay pings every 25 s. */
const SILENCE_MS = 60_000;
const ROSTER_DELAY_MS = 200;
/** The relay does not say when an emitter leaves, so a page that is in view asks. */
const ROSTER_EVERY_MS = 4000;
/** After these, the page needs to know who takes commands for the session. */
const ROSTER_TRIGGERS = ["session.started", "x.tapline.session.updated", "x.tapline.start.offered", "run.started", "attention.requested", "x.tapline.feed.restored", "error"];

/** Whether the page knows how things stand now. @param {LinkState} state */
export const isCurrent = (state) => state === "live" || state === "watch-only";

export class Link {
  token = "";
  /** @type {LinkState} */
  state = "connecting";
  clock = new RelayClock();
  /** @type {Listener | undefined} */
  listener;
  /** @type {WebSocket | undefined} */
  #socket;
  #retryMs = RETRY_MS.first;
  /** Either the wait for the relay's next word, or the wait to reconnect. */
  #timer = 0;
  #stallTimer = 0;
  #rosterTimer = 0;
  #attempt = 0;
  #openedAt = 0;
  /** By the calendar, which goes on while the device sleeps. */
  #heardAt = 0;
  /** Whether the relay has been silent since it was pinged. */
  #isAsking = false;
  /** What has come of a replay that has not ended. @type {any[]} */
  #replay = [];
  /** The state to report when the replay has ended. @type {LinkState} */
  #ability = "live";
  /** The session whose replies are heard as they are written. */
  #watched = "";

  constructor() {
    setInterval(() => document.hidden || this.#ping(PATIENCE_MS.usual), PING_EVERY_MS);
    setInterval(() => document.hidden || this.#refreshRoster(), ROSTER_EVERY_MS);
    // A phone that wakes can hold a socket that died in its sleep.
    document.addEventListener("visibilitychange", () => document.hidden || this.#probe());
    addEventListener("online", () => this.#probe());
    addEventListener("offline", () => this.#socket && this.#recover());
  }

  async connect(token = this.token) {
    this.token = token;
    this.#drop();
    if (this.#isGreeted || this.state === "needs-token") this.#report("connecting");
    const [attempt, look] = [this.#attempt, this.#look()];
    this.#open();
    const obstacle = await look;
    if (!obstacle || attempt !== this.#attempt || this.#isGreeted) return;
    if (obstacle === "needs-token") this.#drop();
    this.#report(obstacle);
  }

  /** Hangs up, and forgets the token. */
  close() {
    this.token = "";
    this.#drop();
    this.#report("needs-token");
  }

  /** False when there is no connection. @param {object} message */
  send(message) {
    return this.#isGreeted && this.#write(message);
  }

  /** Only one session's, since each step of a reply brings all of it again. @param {string} session */
  watch(session) {
    if (session === this.#watched) return;
    this.#watched = session;
    this.#write(session ? { type: "subscribe", id: "writing", filter: { type: WRITING, session } } : { type: "unsubscribe", id: "writing" });
  }

  get isSignedIn() {
    return this.token !== "" && this.state !== "needs-token";
  }

  get #isGreeted() {
    return this.#isCaughtUp || this.state === "catching-up";
  }

  get #isCaughtUp() {
    return isCurrent(this.state) || this.state === "stalled";
  }

  /** @param {LinkState} state */
  #report(state) {
    const isNews = state !== this.state;
    this.state = state;
    this.listener?.onState(isNews);
  }

  /** @param {object} message */
  #write(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(message));
    return true;
  }

  #open() {
    const url = new URL("socket", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    // A subprotocol keeps the token out of URLs, which proxies log. It may not hold parentheses.
    const encoded = encodeURIComponent(this.token).replaceAll("(", "%28").replaceAll(")", "%29");
    const socket = new WebSocket(url, ["aep", `bearer.${encoded}`]);
    // The relay answers frames in order, so none waits for the answer to another.
    socket.onopen = () => {
      this.#openedAt = performance.now();
      this.#write({ type: "hello", versions: ["0.1"], role: "consumer" });
      // Positions would resume only the sessions known already; duplicates do no harm.
      this.#write({ type: "subscribe", id: "inbox", filter: { severity: { gte: "info" } }, from: "all" });
      this.#write({ type: "subscribe", id: "usage", filter: { type: RUN_USAGE }, from: "all" });
      this.#askRoster("after-replay");
      this.#watched = "";
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => this.#recover();
    this.#socket = socket;
    this.#expectWithin(PATIENCE_MS.usual);
  }

  /** @param {any} message */
  #receive(message) {
    [this.#isAsking, this.#heardAt] = [false, Date.now()];
    this.#expectWithin(SILENCE_MS);
    clearTimeout(this.#stallTimer);
    this.#stallTimer = setTimeout(() => document.hidden || this.#doubt(), STALLED_MS);
    if (message.type === "hello") {
      this.#ability = message.capabilities?.control ? "live" : "watch-only";
      this.clock = new RelayClock();
      this.clock.observe(this.#openedAt, message.now);
      this.#report("catching-up");
      this.listener?.onHello(message);
    } else if (message.type === "ping") {
      this.#refreshRoster();
      this.#write({ type: "pong", t: message.t });
    } else if (message.type === "pong") {
      this.clock.observe(message.t, message.now);
      // Only a prompt answer shows that nothing more is held up behind it.
      if (this.state === "stalled" && performance.now() - message.t < STALLED_MS) this.#report(this.#ability);
    } else if (this.state === "catching-up" && message.type !== "closing") {
      this.#replay.push(message);
      if (message.type === "roster") this.#endReplay();
    } else {
      if (ROSTER_TRIGGERS.includes(message.type)) this.#refreshRoster();
      this.listener?.onMessage(message);
    }
  }

  #endReplay() {
    const attempt = this.#attempt;
    this.#retryMs = RETRY_MS.first;
    this.listener?.onReplay(this.#replay.splice(0));
    if (attempt === this.#attempt) this.#report(this.#ability);
  }

  /** @param {number} patience */
  #ping(patience) {
    if (!this.#isCaughtUp) return;
    this.#write({ type: "ping", t: Math.floor(performance.now()) });
    if (!this.#isAsking) this.#expectWithin(patience);
    this.#isAsking = true;
  }

  #doubt() {
    if (isCurrent(this.state)) this.#report("stalled");
  }

  #probe() {
    if (Math.abs(Date.now() - this.#heardAt) > STALLED_MS) this.#doubt();
    if (this.#isGreeted) this.#ping(PATIENCE_MS.brief);
    else if (this.state === "down") this.connect();
  }

  /** Grouped, since it is fetched often and may name thousands of sessions. @param {string} id */
  #askRoster(id) {
    this.#write({ type: "roster", id, grouped: true });
  }

  #refreshRoster() {
    this.#rosterTimer ||= setTimeout(() => {
      this.#rosterTimer = 0;
      if (isCurrent(this.state)) this.#askRoster("refresh");
    }, ROSTER_DELAY_MS);
  }

  async #recover() {
    this.#drop();
    if (this.#isGreeted) this.#report("connecting");
    const attempt = this.#attempt;
    const obstacle = await this.#look();
    if (attempt !== this.#attempt) return;
    if (obstacle !== "needs-token") this.#timer = setTimeout(() => this.#open(), this.#retryMs);
    const state = obstacle ?? (this.#retryMs === RETRY_MS.longest ? "blocked" : "connecting");
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.longest);
    this.#report(state);
  }

  /**
   * Asks what is waiting, which comes sooner than by a new WebSocket and its replay. It also tells what
   * stands in the way, which a failed WebSocket does not. @returns {Promise<LinkState | undefined>}
   */
  async #look() {
    const attempt = this.#attempt;
    const request = { headers: { authorization: `Bearer ${this.token}` }, signal: AbortSignal.timeout(PATIENCE_MS.brief) };
    try {
      const response = await fetch("stream?from=waiting&live=0", request);
      if (response.status === 401) return "needs-token";
      if (!response.ok) {
        const { error } = await response.json();
        // A wrong token that has been tried often gets 429.
        if (error === "too-many-failures") return "needs-token";
        return error === "limit-exceeded" ? "full" : "down";
      }
      const lines = (await response.text()).split("\n").filter((line) => line.startsWith("data: "));
      if (attempt === this.#attempt && !this.#isCaughtUp) this.listener?.onWaiting(lines.map((line) => JSON.parse(line.slice("data: ".length))));
    } catch {
      return "down";
    }
  }

  /** @param {number} milliseconds */
  #expectWithin(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#recover(), milliseconds);
  }

  #drop() {
    this.#attempt += 1;
    [this.#timer, this.#stallTimer, this.#rosterTimer].forEach((timer) => clearTimeout(timer));
    [this.#rosterTimer, this.#replay] = [0, []];
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = undefined;
  }
}
