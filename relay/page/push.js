// This browser's subscription to Web Push, and the notifications that it has on show.

import { requestsIn } from "./state/inbox.js";

/** @import { Row } from "./state/inbox.js" */
/** @typedef {"absent" | "insecure" | "unsupported" | "blocked" | "off" | "busy" | "on"} PushState */

/** A push can outrun the event that it tells of. */
const TIDY_AFTER_MS = 10_000;

export class Push {
  /** "absent" where the relay sends none. @type {PushState} */
  state = "absent";
  fault = "";
  #token = "";
  #key = "";
  /** @type {ServiceWorkerRegistration | undefined} */
  #registration;
  #tidiedAt = 0;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    navigator.serviceWorker?.addEventListener("message", ({ data }) => (location.hash = data));
  }

  /** On each connection: a browser renews its subscription unasked, and a relay may have dropped it. @param {string} token */
  async resume(token) {
    this.#token = token;
    const key = (await this.#call("GET").catch(() => undefined))?.key;
    if (!key || this.state === "busy") return;
    this.#key = key;
    await this.#attempt(async () => {
      if (!isSecureContext) return "insecure";
      if (!("serviceWorker" in navigator && "PushManager" in window)) return "unsupported";
      this.#registration ??= await register();
      if (Notification.permission === "denied") return "blocked";
      return (await this.#registration.pushManager.getSubscription()) ? this.#subscribe() : "off";
    });
  }

  /** Call it from a tap: Safari asks for permission only then. */
  turnOn() {
    return this.#attempt(async () => {
      const permission = await Notification.requestPermission();
      if (permission === "granted") return this.#subscribe();
      return permission === "denied" ? "blocked" : "off";
    });
  }

  /** Either end is enough to stop the pushes. */
  async turnOff() {
    if (this.state !== "on") return;
    await this.#attempt(async () => {
      const subscription = await this.#registration?.pushManager.getSubscription();
      if (subscription) await Promise.any([this.#call("DELETE", subscription), subscription.unsubscribe()]);
      return "off";
    }, "on");
  }

  /** Closes the notifications of requests that have ended, which not every platform lets a push do. @param {Row[]} rows */
  async tidy(rows) {
    if (this.state !== "on" || Date.now() - this.#tidiedAt < TIDY_AFTER_MS) return;
    const now = (this.#tidiedAt = Date.now());
    const open = new Set(requestsIn(rows).map(({ event }) => event.id));
    for (const notification of (await this.#registration?.getNotifications()) ?? []) {
      const { fragment = "", shownAt = now } = notification.data ?? {};
      const request = new URLSearchParams(fragment.slice(1)).get("request");
      if (request && !open.has(request) && now - shownAt > TIDY_AFTER_MS) notification.close();
    }
  }

  /** @returns {Promise<PushState>} */
  async #subscribe() {
    const { pushManager } = (this.#registration ??= await register());
    const key = Uint8Array.from(atob(this.#key.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));
    const earlier = await pushManager.getSubscription();
    if (earlier && `${new Uint8Array(earlier.options.applicationServerKey ?? new ArrayBuffer(0))}` !== `${key}`) await earlier.unsubscribe();
    await this.#call("PUT", await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key }));
    return "on";
  }

  /** @param {() => Promise<PushState>} change @param {PushState} otherwise */
  async #attempt(change, otherwise = "off") {
    [this.state, this.fault] = ["busy", ""];
    this.#onChange();
    try {
      this.state = await change();
    } catch (error) {
      [this.state, this.fault] = [otherwise, error instanceof Error ? error.message : `${error}`];
    }
    this.#onChange();
  }

  /** @param {string} method @param {PushSubscription} [subscription] */
  async #call(method, subscription) {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const response = await fetch("push", { method, headers, body: subscription && JSON.stringify(subscription) });
    const answer = await response.json().catch(() => ({}));
    if (!response.ok) throw new Error(answer.detail ?? `the relay answered ${response.status}`);
    return answer;
  }
}

/** The page's policy wants a script's URL to be a trusted type. This one makes only the worker's. */
const scripts = /** @type {any} */ (globalThis).trustedTypes?.createPolicy("worker", { createScriptURL: () => "worker.js" });

async function register() {
  await navigator.serviceWorker.register(scripts?.createScriptURL("") ?? "worker.js");
  return navigator.serviceWorker.ready;
}
