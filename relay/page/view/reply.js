// The box that sends a session its next prompt, or the reason why there is none.

import { SEND_INPUT, isUnderWay } from "../state/commands.js";
import { mayPrompt } from "../state/identity.js";
import { awayStates } from "./away.js";
import { code, element, hint, notice, refill } from "./dom.js";
import { forgetDraft, keepDraft } from "./kept.js";
import { progressNotice } from "./progress.js";

/** @import { Page } from "../main.js" */
/** @import { Outcome } from "../state/commands.js" */
/** @import { Row } from "../state/inbox.js" */
/** @import { Run, Session } from "../state/session.js" */

/** tapline's limit. A relay hangs up on a message that is far larger. */
const MAX_BYTES = 128 * 1024;
/** The last reply to each session, kept while the person looks at another. @type {WeakMap<Session, { text: string, outcome: Outcome, during?: Run }>} */
const replies = new WeakMap();

export class Reply {
  #page;
  #session;
  /** @type {Outcome | undefined} */
  #drawn;
  #text = element("textarea", { rows: "1", placeholder: "Reply", "aria-label": "Reply", dir: "auto" });
  #send = element("button", { class: "primary" }, "Send");
  #form = element("form", {}, this.#text, this.#send);
  #status = element("div", { role: "status" });
  root = element("div", { class: "reply-box" }, this.#status, this.#form);

  /** @param {Session} session @param {Page} page */
  constructor(session, page) {
    this.#page = page;
    this.#session = session;
    this.#drawn = replies.get(session)?.outcome;
    keepDraft(this.#form, session.key);
    this.#form.onsubmit = (submission) => {
      submission.preventDefault();
      this.#submit();
    };
    this.#text.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.#submit();
    };
  }

  /** @param {Row} row */
  draw({ session, state }) {
    const { roster } = this.#page.inbox;
    const { text, outcome, during } = replies.get(session) ?? {};
    // The text stays until the agent is known to have it.
    if (outcome !== this.#drawn && outcome?.state === "done" && this.#text.value === text) this.#text.value = "";
    this.#drawn = outcome;
    const isConnected = roster.has(session) && state !== "unreachable";
    const isAllowed = mayPrompt(this.#page.commands.you);
    const isAccepted = isAllowed && isConnected && roster.accepts(session, SEND_INPUT) && !session.hasEnded;
    const limit = isAccepted && session.limits.reply;
    const isOffered = isAccepted && (limit !== "away" || awayStates(this.#page.inbox).some((own) => own.isAway && own.session.source === session.source));
    const obstacle = isAllowed && !isAccepted && !session.hasEnded && session.isTaplines && (isConnected ? "off" : "away");
    const isQueued = outcome?.proof?.data?.queued === true && during !== undefined && during === session.openRun;
    this.#form.hidden = !isOffered && this.#text.value === "";
    this.#text.readOnly = isUnderWay(outcome);
    this.#send.disabled = isUnderWay(outcome) || !isOffered;
    refill(this.#status, [outcome?.state, outcome?.reason, obstacle, isQueued, limit, isOffered], () => [
      progressNotice(outcome, outcome?.reason?.startsWith("Not sent") ? "" : "Not sent. "),
      isQueued && notice("success", "Queued. The agent will read it when it is free."),
      limit === "notice" && hint("The agent tells its model that a reply from here is not from its user, so it may carry less weight."),
      limit === "away" && hint(`This agent takes a reply only as a turn ends while you are away.${isOffered ? "" : " Switch Away on to reply from here."}`),
      obstacle === "away" && hint("The agent of this session is not connected, so it can take no reply."),
      obstacle === "off" &&
        hint("To reply from here, start tapline with ", code("--accept-prompts"), ", or put ", code("accept_prompts = true"), " in its ", code("config.toml"), "."),
    ]);
  }

  #submit() {
    const [session, text] = [this.#session, this.#text.value];
    if (text.trim() === "" || this.#send.disabled) return;
    const report = (/** @type {Outcome} */ outcome) => {
      // A late word on an earlier reply must not stand for the latest.
      const latest = replies.get(session);
      if (outcome.state !== "sending" && isUnderWay(latest?.outcome) && latest?.outcome.id !== outcome.id) return;
      replies.set(session, { text, outcome, during: session.openRun });
      if (outcome.state === "done") forgetDraft(session.key);
      this.#page.drawNow();
    };
    if (new Blob([text]).size > MAX_BYTES) report({ id: "", state: "refused", reason: "The reply is too long: the limit is 128 KiB." });
    else this.#page.commands.send({ type: SEND_INPUT, session: session.name, capture: "full", data: { text } }, report);
  }
}
