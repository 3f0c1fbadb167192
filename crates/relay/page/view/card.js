// One request: what it asks, the answering of it, and what came of the answer.

import { commands, drawNow, page, redraw, sendCommand } from "../page.js";
import { RESPOND, isUnderWay } from "../state/commands.js";
import { asList, asText, timeOf } from "../state/event.js";
import { mayAnswer } from "../state/identity.js";
import { describeClosure, describeDecision, limitName } from "../state/outcome.js";
import { gistOf, isRefusing, omissionIn, readRequest } from "../state/request.js";
import { answerControls } from "./answers.js";
import { confirmed } from "./confirm.js";
import { code, element, hint, notice, refill, setText } from "./dom.js";
import { factsView, withCode } from "./facts.js";
import { folding, verbatim } from "./fold.js";
import { age, counted } from "./format.js";
import { decidingButton } from "./guard.js";
import { hasDraft, hide } from "./kept.js";
import { markdown } from "./markdown.js";
import { drawOrigin } from "./origin.js";
import { progressNotice, progressOf } from "./progress.js";
import { prose } from "./text.js";
import { isAtWork } from "./thumb.js";

/** @import { Outcome } from "../state/commands.js" */
/** @import { Request } from "../state/inbox.js" */
/** @import { Answer } from "./answers.js" */
/** @typedef {{ label: string, option?: string, outcome?: Outcome }} Attempt */

/** The least time for which a card stays to say how it ended. */
const LINGER_MS = 1500;

export class Card {
  /** Whether the person has put it away. */
  isDismissed = false;
  /** Every answer sent from here: an earlier one may yet arrive first. @type {Attempt[]} */
  #attempts = [];
  isOpen = true;
  #isOffered = false;
  /** Whether it closed under a confirmation. */
  #wasInterrupted = false;
  #closedAt = 0;
  #isDrawn = false;
  #asked;
  #controls;
  #body;
  /** Where its buttons are, or what lies in their place. */
  footer;
  #age = element("span", { class: "age" });
  #origin = element("p", { class: "origin" });
  #lastWords = element("div", { class: "last-words" });
  #others = element("p", { class: "hint" });
  #status = element("div", { class: "status", role: "status" });

  /** @param {Request} request */
  constructor(request) {
    this.request = request;
    const asked = (this.#asked = readRequest(request));
    const { heading, tool, facts, fields, isAnswerable } = asked;
    const omission = omissionIn(asked);
    this.#controls = isAnswerable ? answerControls(asked, request.key, (...answer) => this.#answer(...answer)) : undefined;
    this.#body = element(
      "div",
      { class: "body" },
      element("header", {}, element("h3", {}, `${heading} `, tool && facts.kind !== "question" && code(tool)), this.#age),
      this.#origin,
      this.#lastWords,
      factsView(asked),
      this.#controls?.fields,
      !isAnswerable && fields.length > 0 && element("ul", {}, ...fields.map(({ label }) => element("li", {}, prose(label)))),
      asText(facts.limit) && notice("warning", `Asked because of your limit on ${limitName(facts.limit)}.`),
      omission && notice("warning", `${omission} You are not seeing all of it.`, ...this.#captureRemedy()),
      this.#others,
    );
    this.footer = element("footer", {}, this.#controls?.reason, this.#status, this.#controls?.buttons);
    const grants = isAnswerable && asText(facts.always) && element("p", { class: "hint grants" }, element("b", {}, "Always: "), ...withCode(facts.always));
    this.root = element("article", { class: "request panel" }, this.#body, this.footer, grants);
  }

  /** Whether it has closed in a way that the person must see. It then stays until they dismiss it. */
  get hasBadNews() {
    return !this.isOpen && !this.#hasWon() && (this.#attempts.length > 0 || this.#wasInterrupted || hasDraft(this.root));
  }

  /** Whether it has closed, and has said so for long enough. */
  get isOver() {
    return !this.isOpen && performance.now() >= this.#closedAt + LINGER_MS;
  }

  /** @param {Request | undefined} request Absent once it has closed. @param {number} others Open in its session. @param {number} now */
  draw(request, others, now) {
    if (this.isOpen && !request) {
      this.#closedAt = performance.now();
      setTimeout(redraw, LINGER_MS);
    }
    [this.request, this.isOpen] = [request ?? this.request, request !== undefined];
    const { session, event, isUnreachable } = this.request;
    const { roster } = page.inbox;
    const outcome = this.#attempts.at(-1)?.outcome;
    const isTaken = this.#asked.isAnswerable && mayAnswer(commands.you) && (!roster.has(session) || roster.accepts(session, RESPOND));
    const hasAnswered = isUnderWay(outcome) || outcome?.state === "done";
    this.#isOffered = this.isOpen && !isUnreachable && isTaken && !hasAnswered;

    this.root.classList.toggle("quiet", !this.isOpen || isUnreachable);
    // The news lies over the buttons, which keep their room, so that no other card moves.
    this.root.classList.toggle("covered", !this.isOpen || hasAnswered);
    this.root.classList.toggle("unoffered", this.isOpen && !hasAnswered && !this.#isOffered);
    setText(this.#age, !this.isOpen ? "closed" : isUnreachable ? "unreachable" : `waiting ${age(now - timeOf(event))}`);
    if (this.#isOffered) this.#body.style.maxHeight = "";
    // New words can change the height, which would move this card's buttons and every later card.
    if (!this.#isDrawn || (this.isOpen && !hasAnswered && !isAtWork())) {
      drawOrigin(this.#origin, session, { isLinked: true });
      this.#drawLastWords();
      this.#drawOthers(this.#isOffered ? this.#alsoSettled(others) : "");
    }
    this.#isDrawn = true;
    const closure = !this.isOpen && [describeClosure(session.asks.get(event.id) ?? {}), this.#attempts, this.hasBadNews];
    refill(this.#status, [progressOf(outcome), this.#attempts.length, closure, isUnreachable, isTaken], () => {
      if (!this.isOpen || outcome?.state === "done") return [this.#verdict()];
      const what = element("b", {}, `${this.#attempts.at(-1)?.label.replace("Send answer", "Your answer")}: `);
      return [progressNotice(outcome, { what }), !hasAnswered && (isUnreachable ? this.#unreachable() : !isTaken && this.#elsewhere())];
    });
  }

  /** A question or a plan often leans on what the agent has just said. */
  #drawLastWords() {
    const { session, event } = this.request;
    if (this.#asked.kind === "permission" && !this.#asked.facts.plan) return;
    const said = asText(session.wordsBefore(event)?.data?.text);
    if (said) refill(this.#lastWords, said, () => [folding(said, markdown, 6)]);
  }

  /** Words that no longer apply keep their room. @param {string} words */
  #drawOthers(words) {
    if (words) setText(this.#others, words);
    this.#others.style.visibility = words ? "" : "hidden";
  }

  /** The attempt that closed the request, if one did. */
  #winner() {
    const { session, event } = this.request;
    const { answer, end } = session.asks.get(event.id) ?? {};
    const option = answer?.data?.answer?.option;
    const isAnswered = answer !== undefined || end?.data?.resolution === "answered";
    // Another emitter's ack is all the proof there will be, unless it names another answer.
    const fits = (/** @type {Attempt} */ attempt) => !option || attempt.option === option;
    return (
      this.#attempts.findLast(({ outcome }) => outcome?.state === "done") ??
      this.#attempts.findLast((attempt) => attempt.outcome?.isLastWord && isAnswered && fits(attempt))
    );
  }

  #hasWon() {
    const [winner, last] = [this.#winner(), this.#attempts.at(-1)];
    return winner !== undefined && (winner === last || (winner.label === last?.label && this.#asked.options.length > 0));
  }

  #verdict() {
    const [winner, last] = [this.#winner(), this.#attempts.at(-1)];
    if (last && this.#hasWon()) {
      const isForm = this.#asked.options.length === 0;
      const decision = isForm ? (last.option ? "Declined" : "Answered") : (!this.#asked.facts.plan && describeDecision(last.option)) || `Answered “${last.label}”`;
      return notice(isRefusing(last.option ?? "") ? "plain" : "success", element("b", {}, `${decision}. `), "The agent has your answer.");
    }
    const { session, event } = this.request;
    const { tone, words } = describeClosure(session.asks.get(event.id) ?? {});
    if (!this.hasBadNews) return notice("plain", element("b", {}, `${words}.`));
    const yours = last?.label === "Send answer" ? "answer" : `“${last?.label}”`;
    let news = `${words}. Your ${yours} was not used.`;
    if (!last) news = this.#wasInterrupted ? `${words}, before you confirmed. Nothing was sent.` : `${words}, while you were answering. Nothing was sent.`;
    else if (winner) news = `${words}: your earlier answer arrived first. Your ${yours} was not used.`;
    else if (tone === "unknown" && last.outcome?.state !== "refused") news = `${words}: the request is gone, and your ${yours} may or may not have been used.`;
    return notice(last ? "error" : "warning", news, this.#dismissal("Dismiss"));
  }

  #unreachable() {
    return notice("warning", "The agent cannot be reached, so this cannot be answered here. It may still be waiting.", this.#dismissal("Hide"));
  }

  #elsewhere() {
    if (!mayAnswer(commands.you)) return hint("This device is a viewer, so it cannot answer.");
    const remedy = asText(this.#asked.facts.remedy);
    if (remedy === "tapline away on") return hint("This can be answered only in the agent itself. To answer the next one here, switch Away on.");
    return hint("This can be answered only in the agent itself.", ...(remedy ? [" To answer from here, start tapline with ", code(remedy), "."] : []));
  }

  /** @param {string} label */
  #dismissal(label) {
    return decidingButton(label, "quiet", () => {
      this.isDismissed = true;
      if (this.isOpen) hide(this.request.key);
      drawNow();
    });
  }

  #captureRemedy() {
    const applies = this.#asked.incomplete.includes("capture") && this.request.session.isTaplines;
    return applies ? [" To see it, start tapline with ", code("AEP_CAPTURE_ATTENTION=redacted"), "."] : [];
  }

  /** @param {number} others */
  #alsoSettled(others) {
    const settles = others > 0 ? asList(this.#asked.facts.settles) : [];
    const rejects = settles.includes("reject") && `Rejecting also rejects this session’s ${others === 1 ? "other request" : counted(others, "other request")}.`;
    return [rejects, settles.includes("always") && `“Always” also allows any of its other requests that it matches.`].filter(Boolean).join(" ");
  }

  /** @param {Answer} answer @param {string} label */
  async #answer(answer, label) {
    if (!this.#isOffered || !(await this.#isMeant(answer, label))) return;
    const { session, event } = this.request;
    // What a person types has passed no redaction.
    const capture = answer.option && !answer.text ? "metadata" : "full";
    const order = { type: RESPOND, session: session.name, subject: event.id, cause: event.id, capture, data: { answer } };
    this.#attempts.push(Object.assign(sendCommand(order), { label, option: answer.option }));
    // The buttons of a long card float over it. What lies below them goes, so that the next card follows them.
    const [body, footer] = [this.#body, this.footer].map((part) => part.getBoundingClientRect());
    if (footer.top < body.bottom) this.#body.style.maxHeight = `${Math.max(0, footer.top - body.top)}px`;
    // At once, so that the second half of a double click finds the buttons gone.
    this.#isOffered = false;
    drawNow();
  }

  /** Asks again before allowing for good, or allowing what the page does not show. @param {Answer} answer @param {string} label */
  async #isMeant({ option }, label) {
    const { kind, facts } = this.#asked;
    const isFolded = this.root.querySelector('.command [aria-expanded="false"]') !== null;
    const unseen = omissionIn(this.#asked) || (isFolded && "Part of it is folded away.");
    const isAlways = option === "always";
    const allows = option ? !isRefusing(option) : kind === "permission";
    if (!allows || !(unseen || isAlways)) return true;
    const grant = asText(facts.always) || "The agent will not ask again for requests like this one.";
    this.#wasInterrupted = true;
    const isMeant = await confirmed({
      title: isAlways ? `${label}?` : "Allow what you cannot see?",
      body: [
        isAlways && verbatim(gistOf(this.#asked)),
        isAlways && element("p", {}, ...withCode(grant)),
        unseen && notice("warning", `${unseen} The agent may do more than the page shows.`),
      ],
      action: isAlways ? "Yes, always" : "Allow anyway",
      holds: () => this.#isOffered,
    });
    this.#wasInterrupted = !this.isOpen;
    return isMeant;
  }
}
