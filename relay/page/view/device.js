// This device: whom it is signed in as, and whether it gets alerts.

import { button, byId, element, hint, notice, refill, setText } from "./dom.js";

/** @import { Push, PushState } from "../push.js" */
/** @import { Identity } from "../state/identity.js" */

/** @type {Record<string, string>} */
const POWERS = {
  viewer: "a viewer: it can only read",
  approver: "an approver: it can answer and cancel, but not reply",
  operator: "an operator: it can answer, cancel and reply",
};

/** @type {Partial<Record<PushState, string>>} */
const ALERTS = {
  insecure: "Alerts on this device need the page to be served over https.",
  unsupported: "This browser takes no alerts here. On an iPhone or iPad, add the page to the Home Screen, and paste a new pairing link there.",
  blocked: "Notifications from this page are blocked in the browser’s settings.",
  on: "Alerts reach this device, also with the page closed.",
};

/** @param {Identity | undefined} you @param {Push} push */
export function drawDevice(you, push) {
  const { state, fault } = push;
  refill(byId("device"), [you, state, fault], () => [
    you && (you.source ? hint("This device is ", element("b", {}, you.name), `, ${POWERS[you.role] ?? you.role}.`) : hint("Signed in as the owner.")),
    state in ALERTS && hint(ALERTS[state]),
    fault && notice("error", `Alerts are ${state}: ${fault}`),
    state === "off" && button("Turn on alerts", "", () => push.turnOn()),
    state === "on" && button("Turn off alerts", "quiet", () => push.turnOff()),
  ]);
}

/** @param {string} fault */
export function showSignInFault(fault) {
  setText(byId("sign-in-fault"), fault);
  byId("sign-in-fault").hidden = !fault;
}
