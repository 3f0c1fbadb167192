// The pane that shows one session.

import { page } from "../page.js";
import { offerFor } from "../state/offers.js";
import { CHANGES } from "../state/session.js";
import { cancelView } from "./cancel.js";
import { changesView } from "./changes.js";
import { Conversation } from "./conversation.js";
import { byId, code, element, fill, hint, notice, refill, setText } from "./dom.js";
import { changesText, contextText, joined, usageText } from "./format.js";
import { drawOrigin } from "./origin.js";
import { replyView } from "./reply.js";
import { addressOf, areChangesChosen, chosenAddress, sessionLink } from "./route.js";
import { scheduleView } from "./schedule.js";
import { WIDE, stayAt } from "./scrolling.js";
import { drawBadge } from "./standing.js";
import { prose } from "./text.js";
import { todosView } from "./todos.js";

/** @import { Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */

const LIST = new Intl.ListFormat("en");
/** A name that is anything but a plain word to a shell is left out, since it would be pasted into one. */
const PLAIN_WORD = /^\w[\w.:-]*$/;

/** @type {ReturnType<typeof sessionView> | undefined} */
let view;
const pane = byId("detail");
/** @type {HTMLElement | undefined} */
let revealed;

export const shownView = () => view;

/** Brings into view, once, the entry that a search has found. */
export function revealEntry() {
  const sought = view?.conversation.sought;
  if (sought === revealed) return;
  revealed?.removeAttribute("aria-current");
  revealed = sought;
  if (!sought) return;
  sought.ariaCurrent = "true";
  sought.querySelector("details:not([open]) summary")?.dispatchEvent(new Event("click"));
  stayAt(sought);
}

/** @param {Row[]} rows @param {number} now */
export function drawDetail(rows, now) {
  document.body.classList.toggle("has-choice", chosenAddress() !== undefined);
  const shown = choose(rows);
  pane.hidden = shown === undefined;
  if (typeof shown !== "object") {
    view = undefined;
    refill(pane, shown ?? "", () => [element("header", {}, backLink(), element("h2", { tabindex: "-1" }, "Session")), hint(shown)]);
    return;
  }
  if (shown !== view?.session) {
    view = sessionView(shown);
    refill(pane, null, () => []);
    fill(pane, ...view.parts);
  }
  view.draw(page.inbox.rowOf(shown), now);
}

/** The session to show, or what to say in its place. @param {Row[]} rows @returns {Session | string | undefined} */
function choose(rows) {
  const { inbox, history } = page;
  const address = chosenAddress();
  // A wide window has room for a session before one is chosen.
  if (!address) return WIDE.matches ? (rows.find(({ session }) => session === view?.session) ?? rows[0])?.session : undefined;
  const { source, name } = address;
  const [chosen, namesake] = [...inbox.sessions.values()].filter((each) => each.name === name && each.source === (source ?? each.source));
  if (chosen && !namesake) return chosen;
  if (chosen) return `More than one session is called ${name}. Choose it from the list.`;
  const pages = source === undefined ? history?.sessions : history?.eventsOf(source, name);
  if (!pages || pages.state === "loading") return "Looking for this session…";
  return pages.state === "failed" ? `The history could not be read, so session ${name} was not found.` : `The relay knows of no session ${name}.`;
}

const backLink = () => element("a", { class: "back", href: "#", "aria-label": "Back to the inbox" }, "←");

/** @param {Session} session */
function sessionView(session) {
  const cancel = cancelView(session);
  const reply = replyView(session);
  const schedule = scheduleView(session);
  const changes = changesView(session);
  const conversation = new Conversation();
  const tabs = element("nav", { class: "tabs" });
  const todos = todosView();
  const title = element("h2", { tabindex: "-1", dir: "auto" });
  const badge = element("span");
  const origin = element("p", { class: "origin" });
  const figures = element("p", { class: "hint" });
  const successorLine = element("p", { class: "hint" });
  const warning = element("div");
  const resume = element("p", { class: "hint resume" });
  const subagentsLine = element("p", { class: "hint subagents" });
  const about = element("div", { class: "about" }, element("div", {}, origin, figures), cancel.button);
  conversation.root.append(warning, resume);
  const parts = [
    element("header", {}, backLink(), title, badge, about, cancel.status, tabs),
    conversation.root,
    changes.root,
    element("footer", {}, successorLine, subagentsLine, todos.root, schedule.root, reply.root),
  ];

  /** @param {Row} row @param {number} now */
  function draw(row, now) {
    const { inbox } = page;
    refill(title, session.label, () => [prose(session.label)]);
    title.title = joined(session.name, session.folder);
    drawBadge(badge, row);
    drawOrigin(origin, session, { isLinked: false });
    setText(figures, joined(session.model, usageText(session.usage), contextText(session.context)));
    drawTabs();
    const successor = inbox.successorOf(session);
    refill(successorLine, [successor?.key, successor?.label], () => (successor ? ["Cleared. The work goes on in ", sessionLink(successor), "."] : []));
    const subagents = inbox.subagentsOf(session);
    refill(subagentsLine, subagents.map(({ key, label }) => [key, label]), () => [subagents.length > 0 && "Subagents:", ...subagents.map(sessionLink)]);
    const { unenforced } = session;
    refill(warning, unenforced, () => [unenforced.length > 0 && notice("warning", `Not everything holds in this task. It may go without your ${LIST.format(unenforced)}.`)]);
    drawResume();
    todos.draw(session.todos);
    cancel.draw(row);
    schedule.draw(now);
    reply.draw(row);
    conversation.draw(row, now);
  }

  /** The command that opens the session in its agent's own terminal interface. */
  function drawResume() {
    const way = PLAIN_WORD.test(session.name) && offerFor(session, page.inbox)?.resume;
    const when = way === "afterwards" && session.openRun ? ", once this turn is over" : "";
    refill(resume, [way, when], () => (way ? [`At the desk on ${session.host}${when}: `, code(`tapline resume ${session.name}`)] : []));
  }

  function drawTabs() {
    const [isOnChanges, totals] = [areChangesChosen(), changesText(session.latest(CHANGES)?.data)];
    const tab = (/** @type {string} */ href, /** @type {boolean} */ isChosen, /** @type {string} */ label, more = "") =>
      element("a", { href, "aria-current": `${isChosen}` }, label, more && element("span", { class: "hint" }, ` ${more}`));
    refill(tabs, [isOnChanges, totals], () => [
      tab(addressOf(session), !isOnChanges, "Conversation"),
      tab(addressOf(session, { view: "changes" }), isOnChanges, "Changes", totals),
    ]);
    tabs.hidden = !session.isTaplines;
    conversation.root.hidden = isOnChanges;
    changes.draw(isOnChanges);
  }

  return { session, conversation, parts, draw };
}
