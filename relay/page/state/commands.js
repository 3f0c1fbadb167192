// Sends commands, repeats them under the same id, and follows each past its ack to its outcome.

import { asText, forgetOldest, lookUp } from "./event.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {Pick<AepEvent, "type" | "session" | "run" | "subject" | "cause" | "capture" | "data">} Order */
/**
 * @typedef {object} Outcome An ack is no success: only "done" is.
 * @property {string} id The command's.
 * @property {"sending" | "accepted" | "trying" | "done" | "refused" | "unknown" | "superseded"} state
 * @property {string} [reason]
 * @property {AepEvent} [proof] The event that shows it done.
 * @property {boolean} [isLastWord] Acknowledged by an emitter that may never name an outcome.
 */
/**
 * @typedef {object} Pending
 * @property {AepEvent} command
 * @property {string} order
 * @property {boolean} isAcknowledged
 * @property {number} timer
 * @property {(outcome: Outcome) => void} report
 */

export const RESPOND = "control.attention.respond";
export const CANCEL = "control.cancel";
export const SEND_INPUT = "x.tapline.control.send_input";
export const SET_AWAY = "x.tapline.control.set_away";

const AGENT = "tapline-inbox";
/** AEP's ack window of 10 s, which is also tapline's for an outcome, and time for either to travel. */
const PATIENCE_MS = 12_000;
const REPEAT_MS = 3000;
const MAX_UNSETTLED = 100;
const PROOFS = ["attention.answered", "run.cancelled", "x.tapline.input.sent", "x.tapline.away.changed"];
const UNPROVEN = "The agent has not confirmed it, so it may or may not have acted. You can try again.";

const REASONS = {
  "no-route": "The agent is not connected to the relay.",
  ambiguous: "More than one emitter claims this session, so the relay cannot choose.",
  unauthorized: "This relay or agent takes no commands from you.",
  unsupported: "This agent does not take this command.",
  "read-only": "tapline is only watching. Start it with --control.",
  "stale-request": "This request is no longer open.",
  "not-answerable": "This request must be answered in the agent.",
  "no-open-run": "The run has already ended.",
  "other-run": "That run has ended, and another has begun.",
  "unknown-option": "The request has no such option.",
  "answer-shape": "The answer does not fit the request.",
  "in-flight": "Another command for this is under way.",
  "agent-unreachable": "tapline cannot reach the agent. Try again.",
  "agent-refused": "The agent refused.",
  "agent-error": "The agent failed. Try again.",
  "journal-unwritable": "tapline could not record the command, so it did not act on it.",
  restarted: "tapline restarted before it acted. Try again.",
  "old-plugin": "The agent's plugin is too old for this. Run tapline install, and restart the agent.",
  "no-reasons": "This agent cannot take a reason. Reject without one.",
  "prompts-off": "Replies are off. Start tapline with --accept-prompts.",
  "no-text": "The reply is empty.",
  "text-too-long": "The reply is too long: the limit is 128 KiB.",
  "no-way-in": "The agent has no way to take a reply now.",
  "session-ended": "The session has ended.",
  busy: "The agent is busy. Try again.",
};

/** @param {Outcome | undefined} outcome */
export const isUnderWay = (outcome) => ["sending", "accepted", "trying"].includes(outcome?.state ?? "");

export class Commands {
  /** Kept past their deadline, so that a late ack or proof still counts. @type {Map<string, Pending>} */
  #unsettled = new Map();
  /** Whom the relay takes this page for. A device may send only under its own name. @type {import("./identity.js").Identity | undefined} */
  you;
  #instance = randomId();
  #transmit;

  /** @param {(command: AepEvent) => boolean} transmit False when the relay is not connected. */
  constructor(transmit) {
    this.#transmit = transmit;
  }

  /** A decision is never queued: it goes now, or it is refused. @param {Order} order @param {Pending["report"]} report */
  send(order, report) {
    const text = JSON.stringify(order);
    // An unanswered command may have been carried out, and only its id prevents a second time.
    const earlier = [...this.#unsettled.values()].find((pending) => pending.order === text && !pending.isAcknowledged);
    const envelope = { aep: "0.1", id: randomId(), time: new Date().toISOString(), severity: "notice" };
    const [agent, source] = this.you?.source ? [this.you.name, `${this.you.source}/inbox`] : [AGENT, `aep://inbox/agent/${AGENT}`];
    const command = earlier?.command ?? { ...envelope, source: `${source}/${this.#instance}`, agent, ...order };
    if (!this.#transmit(command)) {
      report({ id: command.id, state: "refused", reason: "Not sent: the page is not connected to the relay." });
      return;
    }
    clearTimeout(earlier?.timer);
    const pending = { command, order: text, isAcknowledged: false, timer: 0, report };
    this.#unsettled.set(command.id, pending);
    forgetOldest(this.#unsettled, MAX_UNSETTLED);
    report({ id: command.id, state: "sending" });
    this.#repeat(pending, Date.now() + PATIENCE_MS);
  }

  /** Takes any event or frame, and advances the command that it answers. @param {any} message */
  take(message) {
    const id = message.cause;
    const pending = this.#unsettled.get(id);
    const step = pending && stepOf(message, pending.command);
    if (!pending || !step) return;
    const isAck = step.state === "accepted" || step.state === "trying";
    // A replay brings the ack again, and the relay may refuse a repeat of what has arrived.
    if (pending.isAcknowledged && (isAck || message.type === "error")) return;
    clearTimeout(pending.timer);
    pending.isAcknowledged = true;
    if (isAck) pending.timer = setTimeout(() => pending.report({ ...step, id, state: "unknown", reason: UNPROVEN }), PATIENCE_MS);
    else if (step.state !== "unknown") this.#unsettled.delete(id);
    pending.report({ id, ...step });
  }

  /** @param {Pending} pending @param {number} deadline */
  #repeat(pending, deadline) {
    pending.timer = setTimeout(() => {
      if (Date.now() >= deadline) {
        const reason = "No answer from the agent. It may have acted, or may yet when the connection returns.";
        pending.report({ id: pending.command.id, state: "unknown", reason });
        return;
      }
      this.#transmit(pending.command);
      this.#repeat(pending, deadline);
    }, REPEAT_MS);
  }
}

/** @param {any} message @param {AepEvent} command @returns {Omit<Outcome, "id"> | undefined} */
function stepOf(message, command) {
  // Some emitters name the command only as the cause of the request's end.
  const isItsEnd = message.type === "attention.resolved" && message.subject === command.subject && message.data?.resolution === "answered";
  if (PROOFS.includes(message.type) || isItsEnd) return { state: "done", proof: message };
  switch (message.type) {
    case "control.accepted":
      return { state: message.subject === "will-try" ? "trying" : "accepted", isLastWord: !message.taplinesender };
    case "control.rejected":
      return { state: "refused", reason: explainRejection(message) };
    case "error":
      return { state: "refused", reason: lookUp(REASONS, message.code) ?? asText(message.detail) };
    case "x.tapline.command.ended":
      if (message.subject === "superseded") return { state: "superseded" };
      if (message.subject === "failed") return { state: "refused", reason: "The agent did not carry it out. You can try again." };
      return { state: "unknown", reason: UNPROVEN };
  }
}

/** @param {AepEvent} rejection */
export function explainRejection({ subject = "", data }) {
  const [reason, detail] = [asText(data?.reason), asText(data?.detail)];
  const known = lookUp(REASONS, subject) ?? lookUp(REASONS, reason) ?? `The agent refused (${subject || reason}).`;
  return detail ? `${known} (${detail})` : known;
}

/** `crypto.randomUUID` exists only on secure origins. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
