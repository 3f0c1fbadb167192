// A session's conversation, oldest first, and the way to its earlier parts.

import { drawNow, page } from "../page.js";
import { conversationOf } from "../state/conversation.js";
import { asText, byPosition } from "../state/event.js";
import { captureAdvice } from "./advice.js";
import { arrange, button, code, element, hint, refill, setText } from "./dom.js";
import { earlierButton } from "./earlier.js";
import { entryView } from "./entries.js";
import { age } from "./format.js";
import { markdown } from "./markdown.js";
import { chosenEvent, sessionLink } from "./route.js";

/** @import { Pages } from "../history.js" */
/** @import { Entry } from "../state/conversation.js" */
/** @import { Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */
/** @import { EntryView } from "./entries.js" */

const ENTRIES_PER_PAGE = 80;
/** How many show before one that a search has found. */
const CONTEXT_ENTRIES = 10;

export class Conversation {
  /** An entry is built once, so that its selected text and what was opened in it stay. @type {Map<string, EntryView>} */
  #views = new Map();
  /** @type {Entry[]} */
  #entries = [];
  #foldedFrom = "";
  #limit = ENTRIES_PER_PAGE;
  /** @type {Pages | undefined} */
  #pages;
  #earlier = element("div", { class: "earlier" });
  #predecessor = element("p", { class: "hint" });
  #list = element("ol", { class: "conversation" });
  #writing = element("div", { class: "writing" });
  #pulse = element("p", { class: "hint pulse" });
  #advice = element("div");
  /** The entry that the address names, once it is on show. @type {HTMLElement | undefined} */
  sought;
  root = element("div", { class: "talk" }, this.#predecessor, this.#earlier, this.#list, this.#writing, this.#pulse, this.#advice);

  /** The earliest entry on show. */
  get first() {
    return this.#list.firstElementChild;
  }

  /** @param {Row} row @param {number} now */
  draw(row, now) {
    const { session } = row;
    const pages = (this.#pages = page.history?.eventsOf(session.source, session.name));
    // Before what has been paged in, only the events that make the session's row are held.
    const from = pages?.state === "done" ? undefined : pages?.earliest;
    const inputs = `${session.revision} ${from?.id}`;
    if (inputs !== this.#foldedFrom) {
      const held = this.#entries.length;
      this.#entries = conversationOf(session.events.filter((event) => !from || byPosition(from, event) <= 0));
      // What is being read does not leave at the top as more arrives.
      if (held > 0 && this.#entries.length === held + 1) this.#limit = Math.min(this.#limit + 1, session.room);
      this.#foldedFrom = inputs;
    }

    const sought = this.#seek(session);
    const scene = { row, senders: page.inbox.senders, now };
    const shown = this.#entries.slice(-this.#limit).map((entry) => {
      const view = this.#views.get(entry.key) ?? entryView(entry, scene);
      view.update?.(entry, scene);
      return /** @type {const} */ ([entry.key, view]);
    });
    this.#views = new Map(shown);
    arrange(this.#list, shown.map(([, view]) => view.root));
    this.sought = sought && this.#views.get(sought.key)?.root;
    const { text, truncated } = (row.state !== "unreachable" && session.writing?.data) || {};
    refill(this.#writing, [text], () => [asText(text) && markdown(truncated ? `…${text}` : text)]);
    setText(this.#pulse, row.state === "working" ? `Working. Last heard from ${age(now - session.lastTime)} ago` : "");

    const predecessor = page.inbox.predecessorOf(session);
    refill(this.#predecessor, [predecessor?.label], () => (predecessor ? ["This follows ", sessionLink(predecessor), ", which was cleared."] : []));
    const holdsMore = this.#entries.length > shown.length;
    refill(this.#earlier, [holdsMore, pages?.state, shown.length > 0, session.events[0]?.id], () => [
      holdsMore ? button("Show earlier messages", "minor", () => this.#showEarlier()) : this.#beginning(session),
    ]);
    const lacksContent = session.isTaplines && !session.hasContent && pages !== undefined && pages.state !== "loading";
    refill(this.#advice, lacksContent, () => [lacksContent && captureAdvice("Prompts, replies and tools’ arguments")]);
  }

  /** Reads back to the event that the address names, and gives the entry that it is part of. @param {Session} session */
  #seek(session) {
    const id = chosenEvent();
    if (!id) return undefined;
    const event = session.events.find((held) => held.id === id);
    const entry = event && (this.#entries.find(({ end }) => end === event) ?? this.#entries.findLast((each) => byPosition(each.event, event) <= 0));
    if (entry) this.#limit = Math.max(this.#limit, this.#entries.length - this.#entries.indexOf(entry) + CONTEXT_ENTRIES);
    else if (this.#pages?.state === "more") this.#pages.readOn();
    return entry;
  }

  /** @param {Session} session */
  #beginning(session) {
    const earlier = earlierButton("messages", this.#pages, () => this.#showEarlier());
    if (earlier || !this.#pages || this.#pages.state === "loading") return earlier;
    if (session.events[0]?.type !== "session.started") {
      const isInJournal = this.#pages?.earliest !== undefined;
      if (isInJournal) return hint("What came before this was not recorded.");
      return hint("The relay holds nothing earlier.", ...(session.isTaplines ? [" See ", code("tapline log"), " where the agent runs."] : []));
    }
    return this.#entries.length === 0 && hint("Nothing has happened in this session yet.");
  }

  #showEarlier() {
    this.#limit += ENTRIES_PER_PAGE;
    if (this.#entries.length < this.#limit) this.#pages?.readOn();
    drawNow();
  }
}
