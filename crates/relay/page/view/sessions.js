// The list of sessions: each one's name, state and latest doing, with what is new first, a search and earlier pages.

import { drawNow, page, redraw } from "../page.js";
import { CHANGES } from "../state/session.js";
import { captureAdvice } from "./advice.js";
import { arrange, byId, element, notice, refill, setText } from "./dom.js";
import { earlierButton } from "./earlier.js";
import { ago, changesText, joined, usageText } from "./format.js";
import { guarded } from "./guard.js";
import { noteLooks } from "./looks.js";
import { addressOf } from "./route.js";
import { drawHits } from "./search.js";
import { ACTIVITY_LENGTH, activityOf, drawBadge, stateName } from "./standing.js";
import { drawTally } from "./tally.js";
import { prose } from "./text.js";
import { isAtWork, liftThumb } from "./thumb.js";

/** @import { Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */

/** @type {WeakMap<Session, RowView>} */
const views = new WeakMap();
/** Each session's place in the list, as it was last drawn. @type {Map<Session, number>} */
let places = new Map();
const search = /** @type {HTMLInputElement} */ (byId("search"));

search.oninput = redraw;
byId("mark-read").onclick = () => {
  noteLooks([...places.keys()]);
  liftThumb();
  drawNow();
};
byId("tally").onclick = () => guarded(() => byId("session-section").scrollIntoView());

/** @param {Row[]} rows @param {Session | undefined} shown @param {number} now */
export function drawSessions(rows, shown, now) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const placeOf = (/** @type {Row} */ { session }) => places.get(session) ?? places.size;
  const ordered = isAtWork() ? rows.toSorted((one, other) => placeOf(one) - placeOf(other)) : rows;
  places = new Map(ordered.map(({ session }, place) => [session, place]));
  const hasManyHosts = rows.some(({ session }) => session.host !== rows[0].session.host);
  const matching = ordered.filter((row) => {
    const { label, name, agent, host, project, folder } = row.session;
    return words.every((word) => joined(label, name, agent, host, project, folder, stateName(row)).toLowerCase().includes(word));
  });
  const items = matching.map((row) => {
    const view = views.get(row.session) ?? new RowView(row.session);
    views.set(row.session, view);
    view.draw(row, { isShown: row.session === shown, hasManyHosts }, now);
    return view.item;
  });
  arrange(byId("sessions"), items);
  const pages = page.history?.sessions;
  drawTally(pages && rows, now);
  const news = rows.filter(({ isNews }) => isNews).length;
  setText(byId("news-count"), `${news} new since you last looked`);
  byId("news").hidden = news === 0 || words.length > 0;
  drawHits(search.value);

  const hasMore = pages?.state === "more" || pages?.state === "failed";
  setText(byId("session-count"), pages ? `${rows.length}${hasMore ? "+" : ""}` : "");
  refill(byId("earlier-sessions"), pages?.state, () => [earlierButton("sessions", pages, () => page.history?.sessions.readOn())]);
  const holes = page.inbox.withHoles(now).map(({ agent, host }) => `Some of what ${agent} did on ${host}, while tapline was out of its reach, is not on record.`);
  refill(byId("holes"), holes, () => holes.map((words) => notice("warning", words)));
  const latest = rows.find(({ session }) => session.isTaplines)?.session;
  const isNameless = pages !== undefined && latest !== undefined && !rows.some(({ session }) => session.hasContent);
  refill(byId("nameless"), isNameless, () => [isNameless && captureAdvice("Titles and conversations")]);
  setText(byId("no-match"), hasMore ? "None of the sessions loaded so far has such a name." : "No session has such a name.");
  byId("sessions").hidden = matching.length === 0;
  byId("no-match").hidden = matching.length > 0 || rows.length === 0;
  byId("no-sessions").hidden = rows.length > 0 || hasMore || pages?.state === "loading";
  byId("session-section").hidden = !byId("no-sessions").hidden;
}

/** Returns the keyboard to the row that it left from. @param {Session | undefined} session */
export function focusRow(session) {
  if (session) views.get(session)?.link.focus({ preventScroll: true });
}

/** Each part is redrawn alone, so that a selection in another stays. */
class RowView {
  #name = element("span", { class: "name", dir: "auto" });
  #badge = element("span");
  #activity = element("span");
  #place = element("span", { class: "place" });
  #usage = element("span", { class: "usage" });
  #age = element("span", { class: "age" });
  #drawnFrom = "";

  /** @param {Session} session */
  constructor(session) {
    const [doing, figures] = [[this.#activity, this.#age], [this.#place, this.#usage]];
    const lines = [[this.#name, this.#badge], doing, figures].map((parts) => element("span", { class: "line" }, ...parts));
    this.link = element("a", { href: addressOf(session) }, ...lines);
    this.item = element("li", {}, this.link);
  }

  /** @param {Row} row @param {{ isShown: boolean, hasManyHosts: boolean }} setting @param {number} now */
  draw(row, { isShown, hasManyHosts }, now) {
    const { session, state, isNews } = row;
    this.link.ariaCurrent = `${isShown}`;
    setText(this.#age, ago(now - session.lastTime));
    const isAway = page.inbox.roster.isAway(session);
    const inputs = `${session.revision} ${state} ${isAway} ${isNews} ${hasManyHosts}`;
    if (inputs === this.#drawnFrom) return;
    this.#drawnFrom = inputs;

    const { label, todos } = session;
    const activity = activityOf(row, page.inbox.senders).slice(0, ACTIVITY_LENGTH).replace(/\s+/g, " ");
    const progress = todos.length > 0 && `${todos.filter(({ status }) => status === "completed").length}/${todos.length} todos`;
    this.item.classList.toggle("news", isNews);
    refill(this.#name, label, () => [prose(label)]);
    drawBadge(this.#badge, row);
    this.#activity.className = `activity ${state}`;
    refill(this.#activity, activity, () => [prose(activity)]);
    setText(this.#place, joined(session.parentName && "subagent", session.project, isAway ? `${session.host} (away)` : hasManyHosts && session.host, session.agent));
    setText(this.#usage, joined(session.openRun && progress, changesText(session.latest(CHANGES)?.data), usageText(session.usage, { isBrief: true })));
  }
}
