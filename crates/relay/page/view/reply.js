// The box that sends a session its next prompt, with how the agent takes it, or the reason why there is none.

import { commands, page } from "../page.js";
import { SEND_INPUT } from "../state/commands.js";
import { byPosition, lookUp } from "../state/event.js";
import { mayPrompt } from "../state/identity.js";
import { offerFor } from "../state/offers.js";
import { promptsAdvice, roleAdvice } from "./advice.js";
import { awayStates } from "./away.js";
import { Composer } from "./composer.js";
import { confirmed } from "./confirm.js";
import { button, code, element, hint, notice, refill } from "./dom.js";
import { progressNotice, progressOf } from "./progress.js";
import { followConversation } from "./scrolling.js";

/** @import { Row } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */
/** @import { Child } from "./dom.js" */

/** Why a session takes no reply from here. @satisfies {Record<string, (role?: string) => Child[]>} */
const OBSTACLES = {
  ended: () => ["This session has ended, and its machine does not offer to continue it."],
  role: (role) => roleAdvice("reply", role),
  away: () => ["The agent of this session is not connected, so it can take no reply."],
  off: () => promptsAdvice("reply"),
};

/** How a reply is taken, where that is not as a prompt typed in the terminal is. */
const MANNERS = {
  notice: "The agent tells its model that a reply from here is not from its user, so it may carry less weight.",
  peer: "A reply shows in its terminal. Claude takes it as a request from another session, not as your approval.",
  away: "This agent takes a reply only as a turn ends while you are away.",
  closed: "This session is closed. A reply continues it, as your own prompt.",
};

/** @param {Session} session */
export function replyView(session) {
  const status = element("div", { role: "status" });
  const move = button("Send as my own prompt…", "minor", sendMoving);
  const composer = new Composer({ owner: session, key: session.key, label: "Reply", action: "Send", onSubmit: () => send() });

  /** @param {Row} row */
  function draw({ state }) {
    const { inbox } = page;
    const offer = offerFor(session, inbox);
    const isClosed = session.hasEnded || session.limits.reply === "no" || inbox.roster.lacks(session);
    const isAccepted = isClosed ? offer !== undefined : inbox.roster.accepts(session, SEND_INPUT);
    const obstacle = findObstacle(state, isClosed, isAccepted);
    const manner = isAccepted && !obstacle && (isClosed ? "closed" : session.limits.reply);
    const isAway = awayStates().some((own) => own.isAway && own.session.source === session.source);
    const isOffered = isAccepted && !obstacle && (manner !== "away" || isAway);
    composer.draw(isOffered, offer ? [session, offer.session] : [session]);
    move.hidden = manner !== "peer" || !offer || session.openRun !== undefined || state === "waiting" || !composer.isReady;

    const { outcome } = composer;
    const [proof, run] = [outcome?.proof, session.openRun];
    const isQueued = proof?.data?.queued === true && run !== undefined && byPosition(run.first, proof) < 0;
    const words = lookUp(MANNERS, manner);
    refill(status, [progressOf(outcome), obstacle, isQueued, manner, isOffered], () => [
      progressNotice(outcome, { failure: "Not sent. " }),
      isQueued && notice("success", "Queued. The agent will read it when it is free."),
      words && hint(words, !isOffered && " Switch Away on to reply from here."),
      obstacle && hint(...OBSTACLES[obstacle](commands.you?.role)),
    ]);
  }

  /** @param {object} [data] What the command has beside its text. */
  function send(data) {
    const taplinevia = offerFor(session, page.inbox)?.session.name;
    followConversation();
    composer.send({ type: SEND_INPUT, session: session.name, taplinevia, data });
  }

  /** @param {Row["state"]} state @param {boolean} isClosed @param {boolean} isAccepted @returns {keyof typeof OBSTACLES | undefined} */
  function findObstacle(state, isClosed, isAccepted) {
    if (session.hasEnded && !isAccepted) return "ended";
    if (!mayPrompt(commands.you)) return "role";
    if (state === "unreachable") return "away";
    if (isAccepted || !page.history || !session.isTaplines) return undefined;
    return isClosed ? "away" : "off";
  }

  async function sendMoving() {
    const effect = "This closes Claude in its terminal, ends its background commands, and continues the session in the background. ";
    const body = [element("p", {}, effect, code("tapline resume"), " opens it again.")];
    const holds = () => !move.hidden && move.isConnected;
    if (await confirmed({ title: "Move it to the background?", body, action: "Move and send", holds })) send({ move: true });
  }

  return { root: element("div", { class: "reply-box" }, status, composer.form, move), draw };
}
