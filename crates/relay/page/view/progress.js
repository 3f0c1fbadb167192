// A command's progress, in words that claim no more than is known.

import { isCurrent } from "../link.js";
import { link } from "../page.js";
import { notice } from "./dom.js";

/** @import { Outcome } from "../state/commands.js" */
/** @import { Child } from "./dom.js" */

/** All that the notice depends on. @param {Outcome | undefined} outcome */
export const progressOf = (outcome) => [outcome?.state, outcome?.reason, outcome?.wasOffline && isCurrent(link.state)];

/**
 * Nothing for a command that is done or overtaken.
 * @param {Outcome | undefined} outcome
 * @param {{ what?: Child, failure?: string }} words `what` opens every notice, and `failure` a refusal.
 */
export function progressNotice(outcome, { what, failure = "" }) {
  switch (outcome?.state) {
    case "sending":
      return notice("plain", what, "Sending…");
    case "accepted":
      return notice("plain", what, "Sent. Waiting for the agent to confirm…");
    case "starting":
      return notice("plain", what, "Starting the agent…");
    case "trying":
      return notice("warning", what, "tapline will try. The agent has not confirmed it yet…");
    case "unknown":
      return notice("warning", what, outcome.reason);
    case "refused":
      if (!outcome.wasOffline) return notice("error", what, failure, outcome.reason);
      if (isCurrent(link.state)) return notice("warning", what, "Not sent. The connection is back, so you can try again.");
      return notice("error", what, "Not sent. ", outcome.reason);
  }
}
