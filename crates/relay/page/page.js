// What all parts of the page share: the link to the relay, what has come by it, and the way to be drawn again.

import { Link } from "./link.js";
import { Commands } from "./state/commands.js";
import { Inbox } from "./state/inbox.js";
import { guarded } from "./view/guard.js";

/** @import { Order, Outcome } from "./state/commands.js" */
/** @typedef {{ outcome?: Outcome }} Sent */

/** Animation frames would stop in a hidden tab, and so would its title. */
const DRAW_DELAY_MS = 50;

export const link = new Link();
export const commands = new Commands((command) => link.send(command), () => link.clock.now());
export const page = {
  /** A new one for each sign-in. */
  inbox: new Inbox(),
  /** Absent until the first replay has ended. @type {import("./history.js").History | undefined} */
  history: undefined,
  /** Whether emitters may still be on their way back to a relay that has just started. */
  isRelayNew: false,
  /** Set by `main.js`, which knows the views. */
  draw: () => {},
};

let drawTimer = 0;

/** Soon, and once for a burst of calls. */
export const redraw = () => void (drawTimer ||= setTimeout(drawNow, DRAW_DELAY_MS));

export function drawNow() {
  clearTimeout(drawTimer);
  drawTimer = 0;
  guarded(page.draw);
}

/** Sends a command. What this gives is kept up to date with its outcome. @param {Order} order */
export function sendCommand(order) {
  const sent = /** @type {Sent} */ ({});
  commands.send(order, (outcome) => {
    sent.outcome = outcome;
    redraw();
  });
  return sent;
}
