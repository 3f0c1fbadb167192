// The button that cancels a session's run, and what came of pressing it.

import { commands, page, redraw } from "../page.js";
import { CANCEL, isUnderWay } from "../state/commands.js";
import { lookUp } from "../state/event.js";
import { mayAnswer } from "../state/identity.js";
import { endingOf } from "../state/outcome.js";
import { confirmed } from "./confirm.js";
import { button, element, hint, notice, refill } from "./dom.js";
import { progressNotice, progressOf } from "./progress.js";
import { prose } from "./text.js";

/** @import { Outcome } from "../state/commands.js" */
/** @import { Row } from "../state/inbox.js" */
/** @import { Run, Session } from "../state/session.js" */

const DELAYS = {
  "next-hook": "This agent stops only between steps: a tool or reply that is under way ends first.",
  "next-step": "A running command is ended at once. A reply or another tool that is under way ends first.",
};

/**
 * The last cancel of each session. It is news only while the run that was open then still is.
 * @type {WeakMap<Session, { run: Run, during?: Run, outcome: Outcome }>}
 */
const cancels = new WeakMap();

/** @param {Session} session */
export function cancelView(session) {
  const cancelButton = button("Cancel run", "refusing", cancelRun);
  const status = element("div", { role: "status" });

  /** @param {Row} row */
  function draw({ state }) {
    const open = session.openRun;
    const last = cancels.get(session);
    const { run, outcome } = open && last?.during === open && endingOf(last.run) !== "cancelled" ? last : {};
    const isOffered = mayAnswer(commands.you) && session.limits.cancel !== "no" && page.inbox.roster.accepts(session, CANCEL);
    cancelButton.hidden = !open || state === "unreachable" || !isOffered;
    cancelButton.ariaDisabled = `${run === open && isUnderWay(outcome)}`;
    refill(status, [progressOf(outcome), run === open], () => [
      run && run !== open
        ? notice("warning", "Not cancelled. That run has ended, and another has begun.")
        : progressNotice(outcome, { failure: "Not cancelled. " }),
    ]);
  }

  async function cancelRun() {
    const run = session.openRun;
    if (!run || cancelButton.ariaDisabled === "true") return;
    const effect = element("p", {}, prose(`${session.agent} stops its work in “${session.label}”. What it has done so far stays done.`));
    const delay = lookUp(DELAYS, session.limits.cancel);
    const holds = () => session.openRun === run && !cancelButton.hidden && cancelButton.isConnected;
    if (!(await confirmed({ title: "Cancel this run?", body: [effect, delay && hint(delay)], action: "Cancel the run", holds }))) return;
    commands.send({ type: CANCEL, session: session.name, run: run.id, data: { scope: "run" } }, (outcome) => {
      // A deadline that passes after the run has gone is no news.
      if (outcome.state !== "unknown" || session.openRun === run) cancels.set(session, { run, during: session.openRun, outcome });
      redraw();
    });
  }

  return { button: cancelButton, status, draw };
}
