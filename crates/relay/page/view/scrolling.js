// Keeps the reader's place as the page changes: at the card under the thumb, at the end of a conversation,
// or where the list was left.

import { byId } from "./dom.js";
import { areChangesChosen, chosenAddress, chosenScreen } from "./route.js";
import { isAtWork, isOnScreen, isYetToCome, liftThumb } from "./thumb.js";

/** @import { shownView } from "./detail.js" */

/** The pane lies beside the list and scrolls by itself. In a narrower window it takes the list's place. */
export const WIDE = matchMedia("(width >= 60rem)");
/** A reader this close to the end is kept there as more arrives. */
const NEAR_END = 40;

/** Only the reader changes this: a box that grows, or a keyboard, also moves the end away. */
let isFollowing = true;
/** The height at which the end was last gone to. */
let followedHeight = 0;
let lastTop = 0;
let lastScreen = "list";
let listTop = 0;
let isOnChanges = false;

history.scrollRestoration = "manual";
const note = (/** @type {Event} */ { target }) => {
  if (target !== (WIDE.matches ? byId("detail") : document)) return;
  if (isNearEnd() || scroller().scrollTop < lastTop) isFollowing = isNearEnd();
  lastTop = scroller().scrollTop;
};
addEventListener("scroll", note, { capture: true, passive: true });
// What the reader has just opened, they mean to read.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest(".step summary, .unfold, .earlier")) isFollowing = isNearEnd();
});

/** Goes to the end of the conversation at the next change, and stays there. */
export function followConversation() {
  [isFollowing, followedHeight] = [true, 0];
}

/** @param {Element} entry */
export function stayAt(entry) {
  isFollowing = false;
  entry.scrollIntoView({ block: "center" });
}

/** @param {typeof shownView} shown @param {() => void} change */
export function keepPlace(shown, change) {
  const screen = chosenScreen() ?? (!WIDE.matches && chosenAddress() ? "session" : "list");
  const isNewScreen = screen !== lastScreen;
  if (isNewScreen) liftThumb();
  if (isNewScreen && lastScreen === "list") listTop = scrollY;
  lastScreen = screen;
  const [session, first] = [shown()?.session, shown()?.conversation.first];
  const firstTop = first?.getBoundingClientRect().top ?? 0;
  const anchors = isNewScreen ? [] : anchorsOnScreen(screen);

  change();

  if (isNewScreen) scrollTo(0, screen === "list" ? listTop : 0);
  const anchor = anchors.find(({ part }) => part.getClientRects().length > 0);
  const shift = anchor ? anchor.part.getBoundingClientRect()[anchor.edge] - anchor.place : 0;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
  const view = shown();
  if (chosenScreen() || !view) return;

  const pane = scroller();
  const isHeld = screen === "session" && anchor !== undefined && isAtWork();
  const isNewSession = view.session !== session || (isNewScreen && screen === "session") || areChangesChosen() !== isOnChanges;
  isOnChanges = areChangesChosen();
  if (isOnChanges && isNewSession) pane.scrollTop = 0;
  if (isOnChanges) return;
  isFollowing ||= isNewSession;
  const hasGrown = pane.scrollHeight !== followedHeight;
  if (isNewSession || (isFollowing && hasGrown && !isHeld && getSelection()?.isCollapsed !== false)) {
    pane.scrollTop = followedHeight = pane.scrollHeight;
  } else if (first?.isConnected && first !== view.conversation.first && !isHeld) {
    pane.scrollTop += first.getBoundingClientRect().top - firstTop;
  }
}

const scroller = () => (WIDE.matches ? byId("detail") : document.documentElement);

function isNearEnd() {
  const { scrollHeight, scrollTop, clientHeight } = scroller();
  return scrollHeight - scrollTop - (WIDE.matches ? clientHeight : innerHeight) < NEAR_END;
}

/** What should stay where it is on the screen, the most deserving first. Safari keeps nothing in place by itself. @param {string} screen */
function anchorsOnScreen(screen) {
  if (scrollY === 0 && !isAtWork()) return [];
  const all = (/** @type {string} */ selector) => [...document.querySelectorAll(selector)].filter(isOnScreen);
  const at = (/** @type {"top" | "bottom"} */ edge, /** @type {Element[]} */ parts) =>
    parts.map((part) => ({ part, edge, place: part.getBoundingClientRect()[edge] }));
  const offered = all(".request:not(.covered, .unoffered) > footer");
  const buttons = at("bottom", [...offered.filter((footer) => isYetToCome(footer.parentElement ?? footer)), ...offered, ...all(".request > footer")]);
  return scrollY === 0 ? buttons : [...buttons, ...at("top", all(screen === "list" ? ".request, #session-section" : ".request"))];
}
