// Sends commands, repeats them under the same id, and settles each by its ack or its refusal.

import { asText } from "./event.js";
import { forgetOldest } from "./session.js";

/** @import { AepEvent } from "./event.js" */
/** @typedef {Pick<AepEvent, "type" | "session" | "run" | "subject" | "cause" | "capture" | "data">} Order */
/** @typedef {{ state: "sending" | "accepted" | "refused", reason?: string }} Outcome */
/** @typedef {{ command: AepEvent, order: string, deadline: number, report: (outcome: Outcome) => void }} Pending */

const AGENT = "tapline-inbox";
/** AEP's ack window of 10 s, and time for the last ack to travel. */
const PATIENCE_MS = 12_000;
const REPEAT_MS = 3000;
const MAX_UNSETTLED = 100;

const REASONS = new Map(
  Object.entries({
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
    busy: "The agent is busy. Try again.",
  }),
);

export class Commands {
  /** Kept past their deadline, so that a late ack still counts. @type {Map<string, Pending>} */
  #unsettled = new Map();
  #source = `aep://inbox/agent/${AGENT}/${randomId()}`;
  #transmit;

  /** @param {(command: AepEvent) => boolean} transmit False when the relay is not connected. */
  constructor(transmit) {
    this.#transmit = transmit;
  }

  /** A decision is never queued: it goes now, or it is refused. @param {Order} order @param {Pending["report"]} report */
  send(order, report) {
    const text = JSON.stringify(order);
    // An unanswered command may have been carried out, and only its id prevents a second time.
    const earlier = [...this.#unsettled.values()].find((pending) => pending.order === text);
    const envelope = { aep: "0.1", id: randomId(), time: new Date().toISOString(), severity: "notice" };
    const command = earlier?.command ?? { ...envelope, source: this.#source, agent: AGENT, ...order };
    if (!this.#transmit(command)) {
      report({ state: "refused", reason: "Not sent: the page is not connected to the relay." });
      return;
    }
    this.#unsettled.set(command.id, { command, order: text, deadline: Date.now() + PATIENCE_MS, report });
    forgetOldest(this.#unsettled, MAX_UNSETTLED);
    report({ state: "sending" });
    setTimeout(() => this.#repeat(command.id), REPEAT_MS);
  }

  /** Takes any event or frame, and settles the command that it answers. @param {any} message */
  take(message) {
    const pending = this.#unsettled.get(message.cause);
    const outcome = pending && outcomeOf(message);
    if (!pending || !outcome) return;
    this.#unsettled.delete(message.cause);
    pending.report(outcome);
  }

  /** @param {string} id */
  #repeat(id) {
    const pending = this.#unsettled.get(id);
    if (!pending) return;
    if (Date.now() >= pending.deadline) {
      pending.report({ state: "refused", reason: "No answer from the agent. It may or may not have acted." });
      return;
    }
    this.#transmit(pending.command);
    setTimeout(() => this.#repeat(id), REPEAT_MS);
  }
}

/** @param {any} message @returns {Outcome | undefined} */
function outcomeOf(message) {
  switch (message.type) {
    case "control.accepted":
      return { state: "accepted" };
    case "control.rejected":
      return { state: "refused", reason: explainRejection(message) };
    case "error":
      return { state: "refused", reason: REASONS.get(message.code) ?? asText(message.detail) };
  }
}

/** @param {AepEvent} rejection */
export function explainRejection({ subject = "", data }) {
  const [reason, detail] = [asText(data?.reason), asText(data?.detail)];
  const known = REASONS.get(subject) ?? REASONS.get(reason) ?? `The agent refused (${subject || reason}).`;
  return detail ? `${known} (${detail})` : known;
}

/** `crypto.randomUUID` exists only on secure origins. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
