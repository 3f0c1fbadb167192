// This device's own screen: whom it is signed in as, whether it gets alerts, and signing out.

import { isCurrent } from "../link.js";
import { commands, link } from "../page.js";
import { push } from "../push.js";
import { signOut } from "../sign-in.js";
import { confirmed } from "./confirm.js";
import { limitsOf, reviewDevices, showDevicesTo } from "./devices.js";
import { byId, code, element, hint, notice, refill, setText } from "./dom.js";
import { isDeviceChosen } from "./route.js";
import { switchOf } from "./switch.js";

/** @import { PushState } from "../push.js" */

/** While this screen is open, what it says of alerts is checked this often. */
const REVIEW_EVERY_MS = 10_000;

/** @type {Record<string, string>} */
const POWERS = {
  viewer: "a viewer: it can only read",
  approver: "an approver: it can answer and cancel, but not reply",
  operator: "an operator: it can answer, cancel and reply",
};

/** @type {Record<PushState, string>} */
const ALERTS = {
  unknown: "The relay has not said yet whether it can alert this device.",
  absent: "This relay sends no alerts to browsers.",
  insecure: "Alerts on this device need the page to be served over https.",
  unsupported: "This browser takes no alerts here. On an iPhone or iPad, add the page to the Home Screen, and paste a new pairing link there.",
  blocked: "Notifications from this page are blocked in the browser’s settings.",
  off: "Hear when an agent waits, also with the page closed.",
  on: "Alerts reach this device, also with the page closed.",
};

let reviewedAt = -Infinity;
const drawSwitch = switchOf(byId("alerts-switch"), (isOn) => (isOn ? push.turnOn() : push.turnOff()));

byId("sign-out").onclick = async () => (await isSignOutMeant()) && signOut();

export function drawDevice() {
  const { you } = commands;
  const { state, fault, isChanging } = push;
  const isShown = link.isSignedIn && isDeviceChosen();
  byId("device").hidden = !isShown;
  byId("device-link").hidden = !link.isSignedIn;
  byId("device-link").classList.toggle("troubled", fault !== undefined);
  byId("alerts-offer").hidden = state !== "off";
  if (!isShown) reviewedAt = -Infinity;
  else if (isCurrent(link.state) && performance.now() - reviewedAt > REVIEW_EVERY_MS) {
    reviewedAt = performance.now();
    push.review(link.token);
    reviewDevices(you);
  }
  showDevicesTo(isShown ? you : undefined);

  refill(byId("identity"), [you], () => {
    if (!you) return ["The relay has not said yet whom this device is signed in as."];
    return you.source ? ["This device is ", element("b", {}, you.name), `, ${POWERS[you.role] ?? you.role}.`, limitsOf(you) && ` It is limited: ${limitsOf(you)}.`] : ["Signed in as the owner."];
  });
  drawSwitch({ isOn: state === "on", isFree: !isChanging && (state === "on" || state === "off") });
  setText(byId("alerts-meaning"), isChanging ? "Asking the browser…" : ALERTS[state]);
  refill(byId("alerts-fault"), [fault], () => [
    fault && notice("error", fault.words),
    fault?.isBrowsers &&
      hint(
        "A VPN, a firewall or a private window can keep a browser from its push service. Brave needs “Use Google services for push messaging”. ",
        ...["Try again on another network, or get alerts without push by ", code("tapline setup --ntfy"), "."],
      ),
  ]);
}

function isSignOutMeant() {
  const remedy = code(commands.you?.manages ? "tapline open" : "tapline pair");
  const body = [element("p", {}, "Alerts to this device stop. To come back, you need a new link from ", remedy, " on the relay’s machine.")];
  return confirmed({ title: "Sign out?", body, action: "Yes, sign out", holds: isDeviceChosen });
}
