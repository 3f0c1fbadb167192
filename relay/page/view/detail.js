// One session: who it is, its Cancel button, and its runs drawn against time.

import { timeOf } from "../state/event.js";
import { usageOf } from "../state/session.js";
import { endingOf, timelineOf } from "../state/timeline.js";
import { byId, confirmed, element, fill, refill, setText } from "./dom.js";
import { clock, duration, joined, usageText } from "./format.js";
import { originOf } from "./sessions.js";

/** @import { Commands, Outcome } from "../state/commands.js" */
/** @import { Inbox } from "../state/inbox.js" */
/** @import { Session } from "../state/session.js" */
/** @import { Span, Stretch } from "../state/timeline.js" */

const CANCEL = "control.cancel";
/** How many more runs each press of the button shows. */
const RUNS_PER_PAGE = 10;

export class Detail {
  /** @type {Session | undefined} */
  session;
  /** What came of the last Cancel. @type {{ session: Session, run: string, outcome: Outcome } | undefined} */
  #cancelling;
  #runsShown = RUNS_PER_PAGE;
  #inbox;
  #commands;
  #redraw;
  #title = element("h2", { tabindex: "-1" });
  #origin = element("p", { class: "origin" });
  #summary = element("p", { class: "summary" });
  #cancel = element("button", { class: "refusing" }, "Cancel run");
  #status = element("div", { role: "status" });
  #runs = element("div");
  #earlier = element("button", { class: "quiet" }, "Show earlier runs");

  /** @param {Inbox} inbox @param {Commands} commands @param {() => void} redraw */
  constructor(inbox, commands, redraw) {
    this.#inbox = inbox;
    this.#commands = commands;
    this.#redraw = redraw;
    this.#cancel.onclick = () => this.#cancelRun();
    this.#earlier.onclick = () => {
      this.#runsShown += RUNS_PER_PAGE;
      redraw();
    };
    const back = element("a", { class: "back", href: "#" }, "← Inbox");
    const header = element("header", {}, element("div", {}, this.#title, this.#origin, this.#summary), this.#cancel);
    fill(byId("detail"), back, header, this.#status, this.#runs, this.#earlier);
  }

  focus() {
    this.#title.focus();
  }

  /** @param {Session | undefined} session @param {number} now */
  draw(session, now) {
    if (session !== this.session) this.#runsShown = RUNS_PER_PAGE;
    this.session = session;
    byId("detail").hidden = !session;
    if (!session) return;

    const [state, parent] = [this.#inbox.stateOf(session), this.#inbox.parentOf(session)];
    const usage = usageText(session.usage);
    setText(this.#title, session.label);
    refill(this.#origin, [session.key, session.started?.id, parent?.label], () =>
      originOf(session, parent, session.label === session.name ? "" : session.name),
    );
    refill(this.#summary, [state, usage], () => [element("span", { class: `badge ${state}` }, state), usage]);
    this.#cancel.hidden = !session.openRun || !this.#inbox.accepts(session, CANCEL);
    this.#drawCancelStatus(session);

    const isRunning = state === "working" || state === "waiting";
    const inputs = [session.key, session.revision, state, this.#runsShown, isRunning && Math.floor(now / 1000)];
    refill(this.#runs, inputs, () => {
      const stretches = timelineOf(session).reverse();
      this.#earlier.hidden = stretches.length <= this.#runsShown;
      if (stretches.length === 0) return [element("p", { class: "hint" }, "No runs to show.")];
      const until = isRunning ? now : session.lastTime;
      return stretches.slice(0, this.#runsShown).map((stretch) => this.#stretch(stretch, session, until));
    });
  }

  /** @param {Session} session */
  #drawCancelStatus(session) {
    const { run, outcome } = (this.#cancelling?.session === session && this.#cancelling) || {};
    const isUnderWay = run !== undefined && run === session.openRun?.id;
    refill(this.#status, [outcome, isUnderWay], () => [
      outcome?.state === "refused"
        ? element("p", { class: "notice error" }, `Not cancelled. ${outcome.reason}`)
        : isUnderWay && element("p", { class: "hint" }, "Cancelling…"),
    ]);
  }

  async #cancelRun() {
    // Fixed before the question is asked: another run may begin while it is open.
    const [session, run] = [this.session, this.session?.openRun?.id];
    if (!session || !run) return;
    const effect = `${session.agent} stops its work in “${session.label}”. What it has done so far stays done.`;
    if (!(await confirmed("Cancel this run?", effect, "Cancel the run"))) return;
    this.#commands.send({ type: CANCEL, session: session.name, run, data: { scope: "run" } }, (outcome) => {
      this.#cancelling = { session, run, outcome };
      this.#redraw();
    });
  }

  /** @param {Stretch} stretch @param {Session} session @param {number} until */
  #stretch({ run, spans }, session, until) {
    const start = run ? timeOf(run.first) : spans[0].start;
    // A tool's last update can trail the end of its run.
    const lastSeen = run?.end ? timeOf(run.end) : until;
    const ends = spans.map((span) => span.end ?? lastSeen);
    const end = Math.max(run ? lastSeen : start, ...ends);
    const unended = run === session.openRun ? this.#inbox.stateOf(session) : "unknown";
    const { state, detail } = run?.end ? endingOf(run, this.#inbox.senders) : { state: unended, detail: "" };
    const facts = run ? joined(detail, duration(end - start), usageText(usageOf([run]))) : "";
    const header = element(
      "header",
      {},
      element("h3", {}, run ? "Run" : "Between runs"),
      run && element("span", { class: `badge ${state}` }, state),
      element("span", { class: "facts" }, facts),
      element("span", { class: "age" }, clock(start)),
    );
    const ticks = ["0", duration(end - start)].map((tick) => element("span", {}, tick));
    const axis = element("li", { class: "axis", "aria-hidden": "true" }, ...ticks);
    const rows = spans.map((span) => spanRow(span, start, end));
    return element("article", { class: "run" }, header, rows.length > 0 && element("ol", {}, axis, ...rows));
  }
}

/** @param {Span} span @param {number} start @param {number} end */
function spanRow(span, start, end) {
  const lasted = (span.end ?? end) - span.start;
  const share = (/** @type {number} */ part) => `${(100 * Math.max(part, 0)) / Math.max(end - start, 1)}%`;
  const bar = element("span", { class: "fill" });
  bar.style.setProperty("--from", share(span.start - start));
  bar.style.setProperty("--length", share(lasted));
  return element(
    "li",
    { class: `span tone-${span.tone} ${span.end === undefined ? "lasting" : ""}` },
    element("span", { class: "name" }, span.label),
    element("span", { class: "track" }, bar),
    element("span", { class: "age" }, duration(lasted)),
    span.quote && element("code", { class: "said" }, span.quote),
    span.outcome && element("span", { class: "outcome" }, span.outcome),
  );
}
