// The WebSocket to the relay: hello, subscription, roster, liveness and reconnecting.

/** @typedef {"connecting" | "live" | "watch-only" | "down" | "blocked" | "full" | "needs-token"} LinkState */
/**
 * @typedef {object} Listener
 * @property {(state: LinkState) => void} onState
 * @property {() => void} onReplay A new connection is about to replay all that the relay holds.
 * @property {(message: any) => void} onMessage
 */

const RETRY_MS = { first: 250, longest: 5000 };
/** The relay pings every 25 s. */
const SILENCE_MS = 60_000;
const PROBE_MS = 5000;
const ROSTER_DELAY_MS = 200;
/** The relay does not say when an emitter leaves, so a page that is in view asks. */
const ROSTER_EVERY_MS = 4000;
const ROSTER_PATIENCE_MS = 15_000;
/** After these, the page needs to know who takes commands for the session. */
const ROSTER_TRIGGERS = ["session.started", "run.started", "attention.requested", "x.tapline.feed.restored", "error"];

export class Link {
  token = "";
  /** @type {WebSocket | undefined} */
  #socket;
  #listener;
  #retryMs = RETRY_MS.first;
  /** Either the wait for the relay's next word, or the wait to reconnect. */
  #timer = 0;
  #rosterTimer = 0;
  #attempt = 0;
  #isSubscribed = false;
  /** Whether the relay has been silent since it was asked for the roster. */
  #isAsking = false;
  /** The state to report when the replay has ended. @type {LinkState} */
  #ability = "live";

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    setInterval(() => document.hidden || this.#refreshRoster(), ROSTER_EVERY_MS);
  }

  connect(token = this.token) {
    this.token = token;
    this.#drop();
    const url = new URL("socket", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    // A subprotocol keeps the token out of URLs, which proxies log. It may not hold parentheses.
    const encoded = encodeURIComponent(token).replaceAll("(", "%28").replaceAll(")", "%29");
    const socket = new WebSocket(url, ["aep", `bearer.${encoded}`]);
    socket.onopen = () => this.send({ type: "hello", versions: ["0.1"], role: "consumer" });
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => this.#recover();
    this.#socket = socket;
    this.#expectWithin(SILENCE_MS);
  }

  /** Hangs up, and forgets the token. */
  close() {
    this.token = "";
    this.#drop();
    this.#listener.onState("needs-token");
  }

  /** False when there is no connection. @param {object} message */
  send(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(message));
    return true;
  }

  /** A phone that wakes can hold a socket that died in its sleep. */
  probe() {
    if (this.send({ type: "ping" })) this.#expectWithin(PROBE_MS);
  }

  /** @param {any} message */
  #receive(message) {
    this.#isAsking = false;
    this.#expectWithin(SILENCE_MS);
    if (message.type === "hello") {
      this.#ability = message.capabilities?.control ? "live" : "watch-only";
      this.#listener.onReplay();
      // Positions would resume only the sessions known already; duplicates do no harm.
      this.send({ type: "subscribe", id: "inbox", filter: { severity: { gte: "info" } }, from: "all" });
      this.#askRoster("after-replay");
      this.#isSubscribed = true;
    } else if (message.type === "ping") {
      this.#askRoster("refresh");
      this.send({ type: "pong", t: message.t });
    } else if (ROSTER_TRIGGERS.includes(message.type)) {
      this.#refreshRoster();
    }
    this.#listener.onMessage(message);
    if (message.type === "roster" && message.id === "after-replay") {
      this.#retryMs = RETRY_MS.first;
      this.#listener.onState(this.#ability);
    }
  }

  /** Grouped, since it is fetched often and may name thousands of sessions. @param {string} id */
  #askRoster(id) {
    return this.send({ type: "roster", id, grouped: true });
  }

  #refreshRoster() {
    this.#rosterTimer ||= setTimeout(() => {
      this.#rosterTimer = 0;
      if (!this.#isSubscribed || this.#isAsking) return;
      this.#isAsking = this.#askRoster("refresh");
      this.#expectWithin(ROSTER_PATIENCE_MS);
    }, ROSTER_DELAY_MS);
  }

  async #recover() {
    this.#drop();
    const attempt = this.#attempt;
    const state = await this.#diagnose();
    if (attempt !== this.#attempt) return;
    this.#listener.onState(state);
    if (state === "needs-token") return;
    this.#timer = setTimeout(() => this.connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.longest);
  }

  /** A failed WebSocket does not say why, so an empty stream is asked for. @returns {Promise<LinkState>} */
  async #diagnose() {
    const headers = { authorization: `Bearer ${this.token}` };
    const response = await fetch("stream?live=0", { headers, signal: AbortSignal.timeout(PROBE_MS) }).catch(() => undefined);
    const refusal = response?.ok ? undefined : (await response?.json().catch(() => ({})))?.error;
    // A wrong token that has been tried often gets 429.
    if (response?.status === 401 || refusal === "too-many-failures") return "needs-token";
    if (response?.status === 503 && refusal === "limit-exceeded") return "full";
    if (!response?.ok) return "down";
    return this.#retryMs === RETRY_MS.longest ? "blocked" : "connecting";
  }

  /** @param {number} milliseconds */
  #expectWithin(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#recover(), milliseconds);
  }

  #drop() {
    this.#attempt += 1;
    this.#isSubscribed = false;
    clearTimeout(this.#timer);
    clearTimeout(this.#rosterTimer);
    this.#rosterTimer = 0;
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = undefined;
  }
}
