// The WebSocket to the relay: hello, subscription, roster, liveness and reconnecting.

/** @typedef {"connecting" | "live" | "watch-only" | "down" | "blocked" | "needs-token"} LinkState */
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
/** After these, the page needs to know who takes commands for the session. */
const ROSTER_TRIGGERS = ["run.started", "attention.requested", "error"];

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
  /** The state to report when the replay has ended. @type {LinkState} */
  #ability = "live";

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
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
    this.#expectWithin(SILENCE_MS);
    if (message.type === "hello") {
      this.#ability = message.capabilities?.control ? "live" : "watch-only";
      this.#listener.onReplay();
      // Positions would resume only the sessions known already; duplicates do no harm.
      this.send({ type: "subscribe", id: "inbox", filter: { severity: { gte: "info" } }, from: "all" });
      this.send({ type: "roster", id: "after-replay" });
    } else if (message.type === "ping") {
      this.send({ type: "roster", id: "refresh" });
      this.send({ type: "pong", t: message.t });
    } else if (ROSTER_TRIGGERS.includes(message.type)) {
      this.#rosterTimer ||= setTimeout(() => {
        this.#rosterTimer = 0;
        this.send({ type: "roster", id: "refresh" });
      }, ROSTER_DELAY_MS);
    }
    this.#listener.onMessage(message);
    if (message.type === "roster" && message.id === "after-replay") {
      this.#retryMs = RETRY_MS.first;
      this.#listener.onState(this.#ability);
    }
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

  /** A failed WebSocket does not say why, so discovery is asked. @returns {Promise<LinkState>} */
  async #diagnose() {
    const headers = { authorization: `Bearer ${this.token}` };
    const response = await fetch("events", { headers, signal: AbortSignal.timeout(PROBE_MS) }).catch(() => undefined);
    if (response?.status === 401) return "needs-token";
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
    clearTimeout(this.#timer);
    clearTimeout(this.#rosterTimer);
    this.#rosterTimer = 0;
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = undefined;
  }
}
