// The box in which a prompt is written, and its sending. The text is never lost, and never sent twice.

import { commands, drawNow, redraw } from "../page.js";
import { isUnderWay } from "../state/commands.js";
import { element } from "./dom.js";
import { growingBox, setValue } from "./growing.js";
import { forgetDraft, keepDraft, saveDraft, sentPrompts } from "./kept.js";
import { Pictures } from "./pictures.js";

/** @import { Order, Outcome } from "../state/commands.js" */
/** @import { Session } from "../state/session.js" */

/** tapline's limit. A relay hangs up on a message that is far larger. */
const MAX_BYTES = 128 * 1024;
/** The last prompt of each owner, kept while the person looks elsewhere. @type {WeakMap<object, { text: string, outcome: Outcome }>} */
const prompts = new WeakMap();

export class Composer {
  #owner;
  #key;
  #text;
  #send;
  #pictures;
  /** @type {Outcome | undefined} */
  #drawn;

  /**
   * @param {{ owner: object, key: string, label: string, action: string, onSubmit: () => void }} purpose
   *   `owner` lasts as long as the sign-in, and `key` names the draft.
   */
  constructor({ owner, key, label, action, onSubmit }) {
    this.#owner = owner;
    this.#key = key;
    const box = growingBox({ placeholder: label, "aria-label": label });
    this.#text = box.field;
    this.#send = element("button", { class: "primary" }, action);
    this.#pictures = new Pictures(this.#text);
    this.form = element("form", { class: "composer" }, this.#pictures.root, this.#pictures.button, box.root, this.#send);
    keepDraft(box.root, key);
    const sent = sentPrompts.readJson(key);
    if (!sent) this.#drawn = this.outcome;
    else if (!prompts.has(owner)) commands.resume(sent.order, sent.command, (outcome) => this.#report(sent.order.data.text, outcome));
    this.form.onsubmit = (submission) => {
      submission.preventDefault();
      if (this.isReady) onSubmit();
    };
    this.#text.oninput = () => {
      sentPrompts.remove(key);
      drawNow();
    };
    this.#text.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.form.requestSubmit();
    };
  }

  /** Of the last prompt. */
  get outcome() {
    return prompts.get(this.#owner)?.outcome;
  }

  /** Whether there is a prompt that could go now. */
  get isReady() {
    return this.#text.value.trim() !== "" && this.#send.ariaDisabled !== "true" && !this.#pictures.isBusy;
  }

  /** @param {boolean} isOffered @param {Session[]} witnesses Those whose events can tell what came of the prompt. */
  draw(isOffered, witnesses) {
    this.#catchUp(witnesses);
    const { text = "", outcome } = prompts.get(this.#owner) ?? {};
    if (outcome !== this.#drawn) this.#settle(text, outcome);
    this.#drawn = outcome;
    this.form.hidden = !isOffered && this.#text.value === "";
    this.#text.readOnly = this.#pictures.root.inert = this.#pictures.button.disabled = isUnderWay(outcome);
    this.#send.ariaDisabled = `${isUnderWay(outcome) || !isOffered}`;
  }

  /** @param {Order} frame The command, but for its text and pictures. */
  send(frame) {
    const text = this.#text.value;
    const report = (/** @type {Outcome} */ outcome) => this.#report(text, outcome);
    const order = { ...frame, capture: "full", data: { ...frame.data, text } };
    if (new Blob([text]).size > MAX_BYTES) report({ id: "", state: "refused", reason: "The text is too long: the limit is 128 KiB." });
    else this.#remember(order, commands.send({ ...order, data: { ...order.data, images: this.#pictures.images } }, report));
    drawNow();
  }

  /** After a reload, what came of the prompt may be among the events that are held already. @param {Session[]} witnesses */
  #catchUp(witnesses) {
    const { outcome } = this;
    if (!isUnderWay(outcome)) return;
    for (const event of witnesses.flatMap(({ events }) => events)) if (event.cause === outcome?.id) commands.take(event);
  }

  /** The text goes once the agent has it, and comes back if it may not. @param {string} text @param {Outcome | undefined} outcome */
  #settle(text, outcome) {
    if (isUnderWay(outcome)) return;
    if (outcome?.state !== "done") return setValue(this.#text, this.#text.value || text);
    if (this.#text.value !== text) return;
    setValue(this.#text, "");
    this.#pictures.clear();
  }

  /** What has gone out is no draft, so a reload does not offer it to be sent twice. @param {Order} order @param {object | undefined} command */
  #remember(order, command) {
    if (!command) return;
    // Pictures would fill the tab's storage.
    sentPrompts.write(JSON.stringify({ order, command: { ...command, data: order.data } }), this.#key);
    forgetDraft(this.#key);
  }

  /** @param {string} text @param {Outcome} outcome */
  #report(text, outcome) {
    // A late word on an earlier prompt must not stand for the latest.
    if (outcome.state !== "sending" && isUnderWay(this.outcome) && this.outcome?.id !== outcome.id) return;
    prompts.set(this.#owner, { text, outcome });
    if (!isUnderWay(outcome) && outcome.state !== "unknown" && sentPrompts.readJson(this.#key)?.command.id === outcome.id) {
      sentPrompts.remove(this.#key);
      if (outcome.state !== "done") saveDraft(this.#key, [text]);
    }
    redraw();
  }
}
