// A command's progress, in words that claim no more than is known.

import { notice } from "./dom.js";

/** @import { Outcome } from "../state/commands.js" */

/** Nothing for a command that is done or overtaken. @param {Outcome | undefined} outcome @param {string} [failure] Opens a refusal. */
export function progressNotice(outcome, failure = "") {
  switch (outcome?.state) {
    case "sending":
      return notice("plain", "Sending…");
    case "accepted":
      return notice("plain", "Sent. Waiting for the agent to confirm…");
    case "trying":
      return notice("warning", "tapline will try. The agent has not confirmed it yet…");
    case "unknown":
      return notice("warning", outcome.reason);
    case "refused":
      return notice("error", failure, outcome.reason);
  }
}
