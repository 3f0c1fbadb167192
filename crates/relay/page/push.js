// This browser's subscription to Web Push, and the notifications that it has on show.

import { askRelay } from "./http.js";
import { redraw } from "./page.js";
import { requestsIn } from "./state/inbox.js";
import { registerWorker } from "./stored-page.js";

/** @import { Row } from "./state/inbox.js" */
/** @typedef {"unknown" | "absent" | "insecure" | "unsupported" | "blocked" | "off" | "on"} PushState */

/** A push can outrun the event that it tells of. */
const TIDY_AFTER_MS = 10_000;
/** A browser that cannot reach its push service may never answer. */
const PATIENCE_MS = 20_000;

/** The relay's refusal, as against a failure of the browser or its push service. */
class RelayFault extends Error {
  status = 0;
}

class Push {
  /** "absent" where the relay sends none. @type {PushState} */
  state = "unknown";
  /** Whether the person is waiting for a change. */
  isChanging = false;
  /** Why the state is not what was asked for. @type {{ words: string, isBrowsers: boolean } | undefined} */
  fault;
  #token = "";
  #key = "";
  #isReviewing = false;
  #tidiedAt = 0;
  /** Each piece of work waits for the one before, so that none undoes a later one. @type {Promise<unknown>} */
  #work = Promise.resolve();

  /** A browser renews its subscription unasked, and a relay or the push service may have dropped it. @param {string} token */
  async review(token) {
    this.#token = token;
    if (this.#isReviewing) return;
    this.#isReviewing = true;
    await this.#attempt("Alerts have stopped", async () => {
      const answer = await call(token, "GET").catch((/** @type {RelayFault} */ fault) => fault);
      if (!answer.key) return answer.status === 404 ? "absent" : this.state;
      this.#key = answer.key;
      if (!isSecureContext) return "insecure";
      if (!("serviceWorker" in navigator && "PushManager" in window)) return "unsupported";
      if (Notification.permission === "denied") return "blocked";
      return (await (await heldRegistration())?.pushManager.getSubscription()) ? this.#subscribe() : "off";
    });
    this.#isReviewing = false;
  }

  /** Call it from a tap: Safari asks for permission only then. */
  async turnOn() {
    this.#begin();
    const permission = await Notification.requestPermission();
    await this.#attempt("Alerts are off", async () => (permission === "granted" ? this.#subscribe() : permission === "denied" ? "blocked" : "off"));
    this.isChanging = false;
  }

  async turnOff() {
    this.#begin();
    await this.#attempt("Alerts are still on", () => unsubscribe(this.#token).then(() => "off"), "on");
    this.isChanging = false;
  }

  /** For signing out, which needs no connection: without its worker, a browser takes no push. @param {string} token */
  forget(token) {
    this.#token = "";
    this.#work = Promise.allSettled([this.#work, leave(token)]).then(() => ([this.state, this.fault] = ["unknown", undefined]));
  }

  /** Closes the notifications of requests that have ended, which not every platform lets a push do. @param {Row[]} rows */
  async tidy(rows) {
    if (this.state !== "on" || Date.now() - this.#tidiedAt < TIDY_AFTER_MS) return;
    const now = (this.#tidiedAt = Date.now());
    const open = new Set(requestsIn(rows).map(({ event }) => event.id));
    for (const notification of await notifications()) {
      const { fragment = "", shownAt = now } = notification.data ?? {};
      const request = new URLSearchParams(fragment.slice(1)).get("request");
      if (notification.tag === "settled" || (request && !open.has(request) && now - shownAt > TIDY_AFTER_MS)) notification.close();
    }
  }

  #begin() {
    [this.isChanging, this.fault] = [true, undefined];
    redraw();
  }

  /** @param {boolean} mayRenew @returns {Promise<PushState>} */
  async #subscribe(mayRenew = true) {
    const { pushManager } = await registerWorker();
    const key = Uint8Array.from(atob(this.#key.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));
    const earlier = await pushManager.getSubscription();
    if (earlier && `${new Uint8Array(earlier.options.applicationServerKey ?? new ArrayBuffer(0))}` !== `${key}`) await earlier.unsubscribe();
    const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
    try {
      await call(this.#token, "PUT", subscription);
    } catch (fault) {
      // The push service has told the relay that this subscription is over, and the browser does not know.
      if (!(fault instanceof RelayFault && fault.status === 410)) throw fault;
      await subscription.unsubscribe();
      if (mayRenew) return this.#subscribe(false);
      throw new Error("the push service has ended this browser’s subscription", { cause: fault });
    }
    this.fault = undefined;
    return "on";
  }

  /** @param {string} failure Opens the fault. @param {() => Promise<PushState>} change @param {PushState} otherwise */
  #attempt(failure, change, otherwise = "off") {
    return (this.#work = this.#work.then(async () => {
      try {
        this.state = await inTime(change());
      } catch (error) {
        const cause = (error instanceof Error ? error.message : `${error}`).replace(/\.$/, "");
        [this.state, this.fault] = [otherwise, { words: `${failure}: ${cause}.`, isBrowsers: !(error instanceof RelayFault) }];
      }
      redraw();
    }));
  }
}

export const push = new Push();

navigator.serviceWorker?.addEventListener("message", ({ data }) => (location.hash = data));

const heldRegistration = async () => navigator.serviceWorker?.getRegistration().catch(() => undefined);
const notifications = async () => (await (await heldRegistration())?.getNotifications?.().catch(() => [])) ?? [];

export async function closeNotifications() {
  for (const notification of await notifications()) notification.close();
}

/** Either end is enough to stop the pushes. @param {string} token */
async function unsubscribe(token) {
  const subscription = await (await heldRegistration())?.pushManager?.getSubscription();
  if (subscription) await Promise.any([call(token, "DELETE", subscription), subscription.unsubscribe()]);
}

/** @param {string} token */
async function leave(token) {
  const registration = await heldRegistration();
  await closeNotifications();
  const subscription = await registration?.pushManager?.getSubscription().catch(() => undefined);
  await inTime(Promise.allSettled([subscription && call(token, "DELETE", subscription), subscription?.unsubscribe(), registration?.unregister()]));
}

/** @template T @param {Promise<T>} work @returns {Promise<T>} */
function inTime(work) {
  const silence = new Error("the browser’s push service did not answer");
  return Promise.race([work, new Promise((_, reject) => setTimeout(reject, PATIENCE_MS, silence))]);
}

/** @param {string} token @param {string} method @param {PushSubscription} [subscription] */
async function call(token, method, subscription) {
  const { ok, status = 0, body = {} } = await askRelay(method, "push", { token, json: subscription, patience: PATIENCE_MS / 2 });
  if (ok) return body;
  throw Object.assign(new RelayFault(body.detail ?? (status ? `the relay answered ${status}` : "the relay did not answer")), { status });
}
