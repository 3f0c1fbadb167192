// Continuing a run that a provider's limit has stopped, at the time when that limit resets.

import { commands, page, sendCommand } from "../page.js";
import { SCHEDULE_INPUT, isUnderWay } from "../state/commands.js";
import { mayPrompt } from "../state/identity.js";
import { offerFor } from "../state/offers.js";
import { resetOf } from "../state/outcome.js";
import { button, element, hint, notice, refill } from "./dom.js";
import { clock } from "./format.js";
import { progressNotice, progressOf } from "./progress.js";

/** @import { Sent } from "../page.js" */
/** @import { Session } from "../state/session.js" */

/** @param {Session} session */
export function scheduleView(session) {
  const root = element("div", { class: "schedule", role: "status" });
  /** @type {Sent} */
  let sent = {};

  /** @param {number} now */
  function draw(now) {
    const { inbox } = page;
    const { outcome } = sent;
    const [due, reset] = [session.scheduledFor, resetOf(session.latestRun)];
    const isTaken = [session, offerFor(session, inbox)?.session].some((each) => each && inbox.roster.accepts(each, SCHEDULE_INPUT));
    const isFree = isTaken && mayPrompt(commands.you) && !isUnderWay(outcome);
    const isAhead = reset > now;
    refill(root, [progressOf(outcome), due, reset, isAhead, isFree], () => [
      progressNotice(outcome, { failure: "Not changed. " }),
      due > 0 && notice("success", `It will be continued at ${clock(due)}.`, isFree && button("Withdraw", "quiet", () => send({ at: null }))),
      !due && isAhead && isFree && button(`Continue when the limit resets, at ${clock(reset)}`, "primary", () => send({ text: "Continue.", at: "reset" })),
      !due && reset > 0 && !isAhead && hint(`The limit has reset, at ${clock(reset)}.`),
    ]);
  }

  /** @param {object} data */
  function send(data) {
    const taplinevia = offerFor(session, page.inbox)?.session.name;
    sent = sendCommand({ type: SCHEDULE_INPUT, session: session.name, taplinevia, capture: "full", data });
  }

  return { root, draw };
}
