// The cards of the requests that wait, and the answering of them.

import { timeOf } from "../state/event.js";
import { isRefusing, readRequest } from "../state/request.js";
import { SETTLING_MS, arrange, byId, confirmed, element, refill, setText } from "./dom.js";
import { answerForm } from "./form.js";
import { age } from "./format.js";
import { originOf, sessionLink } from "./sessions.js";

/** @import { Commands, Outcome } from "../state/commands.js" */
/** @import { Inbox, Request } from "../state/inbox.js" */

const RESPOND = "control.attention.respond";
/** How long an answered card stays to say so. */
const LINGER_MS = 1200;
const HEADINGS = new Map([
  ["permission", "Permission"],
  ["form", "Question"],
  ["input", "Question"],
  ["auth", "Sign-in"],
  ["review", "Review"],
]);

export class RequestList {
  /** @type {Map<string, Card>} */
  #cards = new Map();

  /** @param {Inbox} inbox @param {Commands} commands @param {() => void} redraw */
  constructor(inbox, commands, redraw) {
    this.inbox = inbox;
    this.commands = commands;
    this.redraw = redraw;
  }

  /** @param {Request[]} waiting @param {number} now */
  draw(waiting, now) {
    for (const request of waiting) {
      if (!this.#cards.has(request.key)) this.#cards.set(request.key, new Card(request, this));
    }
    const open = new Set(waiting.map(({ key }) => key));
    const shown = [];
    for (const [key, card] of this.#cards) {
      if (open.has(key) || card.lingers(now)) {
        shown.push(card);
        continue;
      }
      // Not to the next card, where a second press of Enter would allow it unread.
      if (card.root.contains(document.activeElement)) byId("waiting-title").focus({ preventScroll: true });
      // A relay that restarted forgets a request until it is sent again. Keep what was typed.
      if (!card.mayReturn()) this.#cards.delete(key);
    }
    shown.sort((one, other) => timeOf(one.request.event) - timeOf(other.request.event));
    arrange(byId("requests"), shown.map((card) => card.root));
    byId("nothing-waiting").hidden = shown.length > 0;
    shown.forEach((card, place) => card.draw(open.has(card.request.key), place, now));
  }
}

class Card {
  /** @type {Outcome | undefined} */
  #outcome;
  #outcomeAt = 0;
  #place = -1;
  #settlesAt = 0;
  #list;
  #asked;
  #age = element("span", { class: "age" });
  #origin = element("p", { class: "origin" });
  #controls = element("div", { class: "controls" });
  #status = element("div", { role: "status" });

  /** @param {Request} request @param {RequestList} list */
  constructor(request, list) {
    this.request = request;
    this.#list = list;
    this.#asked = readRequest(request.event);
    const { kind, prompt, grants, omission, isAnswerable, fields } = this.#asked;
    const subject = kind === "permission" && request.event.subject;
    const heading = element("h3", {}, HEADINGS.get(kind) ?? "Request", subject && element("code", {}, subject));
    if (isAnswerable) this.#controls.append(this.#answerControls());
    this.root = element(
      "article",
      { class: "request panel" },
      element("header", {}, heading, this.#age),
      this.#origin,
      prompt && element(kind === "permission" ? "pre" : "p", { class: "quote" }, prompt),
      grants && element("p", { class: "grants" }, "“Always allow” grants ", element("code", {}, grants)),
      !isAnswerable && fields.length > 0 && element("ul", {}, ...fields.map(({ label }) => element("li", {}, label))),
      omission && element("p", { class: "notice warning" }, `${omission} You are not seeing all of it.`),
      this.#controls,
      this.#status,
    );
  }

  /** Whether to keep showing it although it is closed. A refusal stays until dismissed. @param {number} now */
  lingers(now) {
    return this.#outcome?.state === "accepted" ? now < this.#outcomeAt + LINGER_MS : this.#outcome !== undefined;
  }

  mayReturn() {
    const { session, event } = this.request;
    return this.#list.inbox.sessions.has(session.key) && session.openRequests(0).some(({ id }) => id === event.id);
  }

  /** @param {boolean} isOpen @param {number} place @param {number} now */
  draw(isOpen, place, now) {
    const { session, event } = this.request;
    const { inbox, redraw } = this.#list;
    if (place !== this.#place) {
      [this.#place, this.#settlesAt] = [place, now + SETTLING_MS];
      setTimeout(redraw, SETTLING_MS);
    }
    this.root.classList.toggle("closed", !isOpen);
    setText(this.#age, isOpen ? `waiting ${age(now - timeOf(event))}` : "closed");
    const parent = inbox.parentOf(session);
    refill(this.#origin, [session.label, session.parentName, parent?.label], () =>
      originOf(session, parent, sessionLink(session)),
    );

    const isBusy = this.#outcome !== undefined && this.#outcome.state !== "refused";
    // Unlike `disabled`, this keeps the keyboard's focus where it is.
    for (const button of this.#controls.querySelectorAll("button")) {
      button.setAttribute("aria-disabled", `${!isOpen || isBusy || now < this.#settlesAt}`);
    }
    this.root.classList.toggle("busy", !isOpen || isBusy);
    const isRouted = inbox.accepts(session, RESPOND) || now < this.#settlesAt;
    refill(this.#status, [this.#outcome ?? isRouted, isOpen], () => [this.#statusLine(isOpen, isRouted)]);
  }

  /** @param {boolean} isOpen @param {boolean} isRouted */
  #statusLine(isOpen, isRouted) {
    const hint = (/** @type {string} */ text) => element("p", { class: "hint" }, text);
    switch (this.#outcome?.state) {
      case "sending":
        return hint("Sending…");
      case "accepted":
        return element("p", { class: "notice success" }, "The agent has your answer.");
      case "refused": {
        const dismiss = element("button", { class: "quiet" }, "Dismiss");
        dismiss.onclick = () => this.#report(undefined);
        return element("p", { class: "notice error" }, this.#outcome.reason, !isOpen && dismiss);
      }
    }
    if (!this.#asked.isAnswerable) return hint("This can be answered only in the agent itself.");
    return !isRouted && hint("The agent is not connected just now.");
  }

  #answerControls() {
    const { kind, options, fields } = this.#asked;
    if (kind === "form" && fields.length > 0) {
      return answerForm(fields, (values) => this.#answer({ values }));
    }
    if (options.length === 0) {
      const field = { id: "text", type: "string", label: "Your answer", required: true };
      return answerForm([field], ({ text }) => this.#answer({ text }));
    }
    const buttons = options.map(({ id, label }, index) => {
      const tone = isRefusing(id) ? "refusing" : index === 0 ? "primary" : "";
      const button = element("button", { class: tone }, label);
      button.onclick = () => {
        if (button.ariaDisabled !== "true") this.#answer({ option: id });
      };
      return button;
    });
    return element("div", { class: "actions" }, ...buttons);
  }

  /** @param {{ option?: string, text?: unknown, values?: object }} answer */
  async #answer(answer) {
    const { kind, omission } = this.#asked;
    const { session, event } = this.request;
    const mayAllow = answer.option ? !isRefusing(answer.option) : kind === "permission";
    const risk = `${omission} The agent may do more than the page shows.`;
    if (omission && mayAllow && !(await confirmed("Allow what you cannot see?", risk, "Allow anyway"))) return;
    // What a person types has passed no redaction.
    const capture = answer.option ? "metadata" : "full";
    const order = { type: RESPOND, session: session.name, subject: event.id, cause: event.id, capture, data: { answer } };
    this.#list.commands.send(order, (outcome) => this.#report(outcome));
  }

  /** @param {Outcome | undefined} outcome */
  #report(outcome) {
    [this.#outcome, this.#outcomeAt] = [outcome, Date.now()];
    // At once, so that the second half of a double click finds the buttons off.
    if (outcome?.state === "sending") this.draw(true, this.#place, Date.now());
    this.#list.redraw();
    setTimeout(this.#list.redraw, LINGER_MS);
  }
}
