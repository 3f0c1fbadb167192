// What the page asks the relay for: earlier sessions and events a page at a time, a search, and a session's changes.

import { askRelay } from "./http.js";
import { link, redraw } from "./page.js";
import { asList, asText, byPosition } from "./state/event.js";
import { keyOf } from "./state/inbox.js";

/** @import { AepEvent } from "./state/event.js" */
/** @import { Inbox } from "./state/inbox.js" */

/** The relay gives a machine 25 s to answer a query. */
const PATIENCE_MS = 30_000;

/** Gives a body, or else the fault in words. @param {string} address @returns {Promise<{ status?: number, body?: any, fault?: string }>} */
async function get(address) {
  const { ok, status, body } = await askRelay("GET", address, { token: link.token, patience: PATIENCE_MS });
  return ok && body ? { body } : { status, fault: asText(body?.detail).replace(/\.$/, "") || "the relay did not answer" };
}

/** @param {string} text */
export const searchHistory = (text) => get(`history/search?${new URLSearchParams({ text })}`);

/** @param {string} session @param {string} [path] One file, where there was no room for its diff among the rest. */
export const askForDiff = (session, path) => get(`query/diff?${new URLSearchParams({ session, ...(path && { path }) })}`);

/** A list that the relay hands out from its latest page to its earliest. */
export class Pages {
  /** "absent" where the relay has no journal. @type {"new" | "loading" | "more" | "done" | "failed" | "absent"} */
  state = "new";
  /** The earliest event read so far. Nothing is missing after it. @type {AepEvent | undefined} */
  earliest;
  #cursor = "";
  #address;
  #onPage;

  /** @param {string} address @param {(events: AepEvent[]) => void} onPage */
  constructor(address, onPage) {
    this.#address = address;
    this.#onPage = onPage;
    this.readOn();
  }

  async readOn() {
    if (!["new", "more", "failed"].includes(this.state)) return;
    this.state = "loading";
    const { status, body } = await get(this.#cursor ? `${this.#address}&before=${encodeURIComponent(this.#cursor)}` : this.#address);
    const events = [body, ...asList(body?.sessions)].flatMap((each) => asList(each?.events)).filter((event) => asText(event?.type));
    if (body) {
      this.earliest = events.find((event) => event.seq !== undefined) ?? this.earliest;
      this.#cursor = `${body.next ?? ""}`;
      this.state = this.#cursor ? "more" : "done";
    } else {
      this.state = status === 404 ? "absent" : "failed";
    }
    this.#onPage(events);
  }
}

/** The history as of one connection to the relay. */
export class History {
  /** Only the session on view is paged. @type {{ key: string, pages: Pages } | undefined} */
  #viewed;
  #inbox;

  /** @param {Inbox} inbox */
  constructor(inbox) {
    this.#inbox = inbox;
    this.sessions = new Pages("history/sessions?limit=50", (events) => {
      inbox.room = Math.max(inbox.room, inbox.sessions.size + events.length);
      this.#take(events);
    });
  }

  /** Starts on a session's events, unless it has already. @param {string} source @param {string} session */
  eventsOf(source, session) {
    const key = keyOf(source, session);
    const [oldestHeld, oldestRead] = [this.#inbox.sessions.get(key)?.events[0], this.#viewed?.pages.earliest];
    // New events can push out what was read, and the next page would then leave a hole.
    if (this.#viewed?.key !== key || (oldestHeld && oldestRead && byPosition(oldestRead, oldestHeld) < 0)) {
      let isFirst = true;
      const pages = new Pages(`history/events?${new URLSearchParams({ source, session, limit: "500" })}`, (events) => {
        const known = this.#inbox.sessions.get(key);
        if (known && !isFirst) known.room = Math.max(known.room, known.events.length + 2 * events.length);
        isFirst = false;
        this.#take(events);
      });
      this.#viewed = { key, pages };
    }
    return this.#viewed.pages;
  }

  /** @param {AepEvent[]} events */
  #take(events) {
    for (const event of events) this.#inbox.recall(event);
    redraw();
  }
}
