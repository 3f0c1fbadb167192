// Whom this browser is signed in as: following a link, replacing a sign-in, and signing out.

import { invitationIn, pair, takeInvitationFromAddress } from "./invitation.js";
import { commands, link, page } from "./page.js";
import { closeNotifications, push } from "./push.js";
import { Inbox } from "./state/inbox.js";
import { keptInBrowser } from "./storage.js";
import { confirmed, refuseConfirmation } from "./view/confirm.js";
import { byId, element } from "./view/dom.js";
import { showSignInNews } from "./view/frame.js";
import { forgetDrafts } from "./view/kept.js";

/** @import { Invitation } from "./invitation.js" */
/** @import { Identity } from "./state/identity.js" */

const storedToken = keptInBrowser("token");
/** The code that gave that token. A phone's camera and history offer its link again. */
const spentCode = keptInBrowser("spent-code");

/** Held until the relay has said whether the sign-in that it would replace is good. @type {Invitation | undefined} */
let held;
/** @type {Identity | undefined} */
let identity;
/** Only a token that was just given is stored, lest a reconnection undo a sign-out. */
let isTokenNew = false;
let isPairing = false;

byId("sign-in").onsubmit = (submission) => {
  submission.preventDefault();
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  accept(invitationIn(field.value));
  field.value = "";
};
// All tabs share one sign-in.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== storedToken.key || newValue === link.token) return;
  leave();
  if (newValue) link.connect(newValue);
});

/** Whether a reload would lose a link that was just opened. */
export const isSigningIn = () => isPairing || (link.state !== "down" && (isTokenNew || held !== undefined));

export function startSigningIn() {
  const [invitation, token] = [takeInvitationFromAddress(), storedToken.read()];
  if (invitation && !token) return accept(invitation);
  held = invitation;
  link.connect(token);
}

export function followAddress() {
  held = takeInvitationFromAddress() ?? held;
  if (identity) offerReplacement(identity);
  else if (link.state === "needs-token") acceptHeld();
}

/** @param {Identity | undefined} you Absent where the relay asks for no token. */
export function onGreeting(you) {
  if (you?.role === "agent") return turnAway("That token is a machine’s, which can report but not read.");
  if (you && isTokenNew) storedToken.write(link.token);
  [identity, isTokenNew] = [you, false];
  if (you) offerReplacement(you);
  else held = undefined;
}

/** The relay has refused the token. True if there is another to try. */
export function onRefusal() {
  [identity, isTokenNew] = [undefined, false];
  closeNotifications();
  return acceptHeld();
}

/** @param {string} why */
export function turnAway(why) {
  if (storedToken.read() === link.token) signOut();
  else leave();
  showSignInNews("error", why);
}

export function signOut() {
  push.forget(link.token);
  storedToken.write("");
  spentCode.remove();
  history.replaceState(null, "", location.pathname);
  leave();
}

/** Drops what the page holds. */
export function forgetEverything() {
  Object.assign(page, { inbox: new Inbox(), history: undefined });
  commands.forget();
  refuseConfirmation();
}

function leave() {
  forgetDrafts();
  link.close();
}

function acceptHeld() {
  const invitation = held;
  held = undefined;
  if (invitation) accept(invitation);
  return invitation !== undefined;
}

/** @param {Identity} you */
async function offerReplacement(you) {
  const invitation = held;
  held = undefined;
  if (!invitation || invitation.token === link.token || invitation.code === spentCode.read()) return;
  // Each start of tapline prints a new link, which would give this browser nothing new.
  if (invitation.isOwners && you.manages) return;
  const body = [element("p", {}, "This browser is signed in as ", element("b", {}, you.name), ". The link that you opened would replace that.")];
  if (await confirmed({ title: "Use the new link?", body, action: "Replace", holds: () => identity !== undefined })) accept(invitation);
}

/** @param {Invitation} invitation */
async function accept(invitation) {
  showSignInNews("plain", "");
  isPairing = true;
  const { token, why } = invitation.code ? await pair(invitation.code) : { token: invitation.token, why: "" };
  isPairing = false;
  if (token === undefined) {
    if (identity) return showSignInNews("plain", `That link changed nothing: ${why}. You are still signed in as ${identity.name}.`);
    showSignInNews("error", `Not paired: ${why}. Run “tapline ${invitation.isOwners ? "open" : "pair"}” for a new code.`);
    return link.close();
  }
  if (identity) {
    push.forget(link.token);
    forgetDrafts();
    forgetEverything();
  }
  [identity, isTokenNew] = [undefined, true];
  // The code is spent, so its token is kept even if the connection fails.
  if (invitation.code) {
    storedToken.write(token);
    spentCode.write(invitation.code);
  }
  link.connect(token);
}
