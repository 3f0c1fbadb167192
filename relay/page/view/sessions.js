// The list of sessions, and the links that choose one.

import { arrange, byId, element, refill, setText } from "./dom.js";
import { age, joined, usageText } from "./format.js";

/** @import { Inbox } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */

/** A filter is offered from this many sessions on. */
const FILTER_FROM = 8;

export class SessionList {
  /** @type {WeakMap<Session, { item: HTMLElement, link: HTMLElement }>} */
  #rows = new WeakMap();
  #search = /** @type {HTMLInputElement} */ (byId("search"));
  #inbox;

  /** @param {Inbox} inbox @param {() => void} redraw */
  constructor(inbox, redraw) {
    this.#inbox = inbox;
    this.#search.oninput = redraw;
  }

  /** @param {{ session: Session, state: string }[]} listed @param {Session | undefined} shown @param {number} now */
  draw(listed, shown, now) {
    const wanted = this.#search.value.trim().toLowerCase();
    const matching = listed.filter(({ session, state }) =>
      joined(session.label, session.name, session.agent, session.folder, state).toLowerCase().includes(wanted),
    );
    arrange(byId("sessions"), matching.map(({ session, state }) => this.#row(session, state, session === shown, now)));
    setText(byId("session-count"), `${listed.length}`);
    this.#search.hidden = listed.length < FILTER_FROM;
    byId("sessions").hidden = matching.length === 0;
    byId("no-match").hidden = matching.length > 0;
    byId("session-section").hidden = listed.length === 0;
    byId("no-sessions").hidden = listed.length > 0;
  }

  /** Returns the keyboard to the row that it left from. @param {Session | undefined} session */
  focus(session) {
    if (session) this.#rows.get(session)?.link.focus({ preventScroll: true });
  }

  /** @param {Session} session @param {string} state @param {boolean} isShown @param {number} now */
  #row(session, state, isShown, now) {
    let row = this.#rows.get(session);
    if (!row) {
      const link = sessionLink(session);
      row = { item: element("li", {}, link), link };
      this.#rows.set(session, row);
    }
    const quietFor = now - session.lastTime;
    const when = quietFor < 60_000 ? "just now" : `${age(quietFor)} ago`;
    const parent = this.#inbox.parentOf(session)?.label ?? session.parentName;
    const lineage = parent && `subagent of ${parent}`;
    row.link.ariaCurrent = `${isShown}`;
    refill(row.link, [session.revision, state, when, parent], () => [
      element("span", { class: "name" }, session.label),
      element("span", { class: `badge ${state}` }, state),
      element("span", { class: "facts" }, joined(session.agent, usageText(session.usage), lineage)),
      element("span", { class: "age" }, when),
    ]);
    return row.item;
  }
}

/** The key of the session that the address names, if any. */
export const selectedKey = () => new URLSearchParams(location.hash.slice(1)).get("session") ?? "";

/** @param {Session} session */
export function sessionLink(session) {
  return element("a", { href: `#${new URLSearchParams({ session: session.key })}` }, session.label);
}

/**
 * Says who speaks: the agent, the session as `name` shows it, its folder and its parent.
 * @param {Session} session @param {Session | undefined} parent @param {Node | string} name
 */
export function originOf(session, parent, name) {
  const parentName = parent ? sessionLink(parent) : session.parentName;
  return [
    element("strong", {}, session.agent),
    name && element("span", {}, name),
    session.folder && element("span", {}, session.folder),
    parentName && element("span", {}, "subagent of ", parentName),
  ];
}
