// The switch with which a person says that they have left their terminals.

import { commands, page, sendCommand } from "../page.js";
import { SET_AWAY, isUnderWay } from "../state/commands.js";
import { isNarrow, mayAnswer } from "../state/identity.js";
import { AWAY } from "../state/session.js";
import { byId, refill, setText } from "./dom.js";
import { progressNotice, progressOf } from "./progress.js";
import { switchOf } from "./switch.js";

/** @import { Sent } from "../page.js" */

/** The own session of each emitter that can be told, and what it was last told. */
export const awayStates = () =>
  [...page.inbox.sessions.values()]
    .filter((session) => session.isEmitters && page.inbox.roster.accepts(session, SET_AWAY))
    .map((session) => ({ session, isAway: session.latest(AWAY)?.data?.away === true }));

const drawSwitch = switchOf(byId("away-switch"), setAway);
/** Of the last press, one for each emitter. @type {Sent[]} */
let sent = [];

export function drawAway() {
  const states = awayStates();
  const away = states.filter(({ isAway }) => isAway).map(({ session }) => session.agent);
  const unsettled = sent.map(({ outcome }) => outcome).find((outcome) => outcome?.state !== "done");
  byId("away").hidden = states.length === 0 || isNarrow(commands.you);
  drawSwitch({ isOn: away.length > 0, isFree: mayAnswer(commands.you) && !isUnderWay(unsettled) });
  const who = away.length < states.length ? `Only ${away.join(", ")}` : "Agents";
  setText(byId("away-meaning"), away.length > 0 ? `${who} will wait for you here.` : "Some agents ask only in their terminals.");
  refill(byId("away-status"), progressOf(unsettled), () => [progressNotice(unsettled, { failure: "Not changed. " })]);
}

/** @param {boolean} away */
function setAway(away) {
  sent = awayStates().map(({ session }) => sendCommand({ type: SET_AWAY, session: session.name, data: { away } }));
}
