// Turns a session's events into runs, each with its tools, requests and mishaps as spans of time.

import { explainRejection } from "./commands.js";
import { asText, timeOf } from "./event.js";
import { isRefusing, readRequest } from "./request.js";

/** @import { AepEvent } from "./event.js" */
/** @import { Run, Session } from "./session.js" */
/**
 * @typedef {object} Span
 * @property {string} label
 * @property {"tool" | "request" | "refused" | "failed"} tone
 * @property {number} start
 * @property {number} [end] Absent while it lasts.
 * @property {string} [quote] The agent's own text.
 * @property {string} [outcome]
 */
/** @typedef {{ run?: Run, spans: Span[] }} Stretch A run, or what happened between runs. */

/** The oldest first. @param {Session} session */
export function timelineOf(session) {
  /** @type {Stretch[]} */
  const stretches = [];
  /** @type {Map<string, Span>} */
  const spans = new Map();
  const requests = new Map(session.events.map((event) => [event.id, event]));

  for (const event of session.events) {
    const key = spanKey(event);
    const open = spans.get(key);
    const span = open ?? spanOpenedBy(event);
    const run = session.runs.get(event.run ?? "");
    let stretch = run ? stretches.findLast((each) => each.run === run) : stretches.at(-1);
    if ((!stretch || stretch.run !== run) && (run || (span && !open))) {
      stretch = { run, spans: [] };
      stretches.push(stretch);
    }
    if (!span) continue;
    if (!open) stretch?.spans.push(span);
    spans.set(key, span);
    advance(span, event, requests.get(event.subject ?? ""));
    if (span.end !== undefined) spans.delete(key);
  }
  return stretches;
}

/** How a run ended, and by whose hand. @param {Run} run @param {Map<string, string>} senders */
export function endingOf({ end }, senders) {
  if (end?.type === "run.cancelled") {
    const by = senders.get(end.cause ?? "") ?? asText(end.data?.by);
    return { state: "cancelled", detail: by && `by ${by}` };
  }
  if (end?.type === "run.failed") return { state: "failed", detail: faultOf(end) };
  return { state: "finished", detail: "" };
}

/** What the events of one span share. @param {AepEvent} event */
function spanKey(event) {
  if (event.type.startsWith("tool.")) return `tool ${asText(event.data?.tool?.call_id) || event.subject}`;
  const isReply = event.type.startsWith("attention.") && event.type !== "attention.requested";
  return `event ${isReply ? event.subject : event.id}`;
}

/** @param {AepEvent} event @returns {Span | undefined} */
function spanOpenedBy(event) {
  const start = timeOf(event);
  if (event.type.startsWith("tool.")) {
    const label = asText(event.data?.tool?.name) || (event.subject ?? "tool");
    return { label, tone: "tool", start, quote: asText(event.data?.args_redacted?.command) };
  }
  if (event.type === "attention.requested") {
    const { kind, prompt, fields } = readRequest(event);
    const quote = prompt || fields.map(({ label }) => label).join("\n");
    return { label: kind === "form" ? "question" : kind, tone: "request", start, quote };
  }
  if (event.type === "control.rejected") {
    return { label: "command", tone: "refused", start, end: start, outcome: explainRejection(event) };
  }
  const isError = event.type === "error.raised" || ["error", "critical"].includes(event.severity ?? "");
  if (isError && event.type !== "run.failed") {
    return { label: "error", tone: "failed", start, end: start, outcome: faultOf(event) || event.type };
  }
}

/** @param {Span} span @param {AepEvent} event @param {AepEvent} [request] */
function advance(span, event, request) {
  const end = timeOf(event);
  switch (event.type) {
    case "tool.completed": {
      const status = asText(event.data?.status);
      return Object.assign(span, { end, outcome: status === "success" ? "" : status });
    }
    case "tool.failed":
      return Object.assign(span, { end, tone: "failed", outcome: faultOf(event) || "Failed" });
    case "tool.denied":
      return Object.assign(span, { end, tone: "refused", outcome: "Denied" });
    case "attention.answered": {
      const option = asText(event.data?.answer?.option);
      const chosen = request && readRequest(request).options.find(({ id }) => id === option);
      const by = asText(event.data?.by) || "someone unnamed";
      span.outcome = option ? `“${chosen?.label ?? option}” by ${by}` : `Answered by ${by}`;
      if (isRefusing(option)) span.tone = "refused";
      return;
    }
    case "attention.resolved":
      return Object.assign(span, { end, outcome: span.outcome ?? unattributed(event) });
    case "attention.timeout":
      return Object.assign(span, { end, tone: "refused", outcome: "Timed out" });
  }
}

/** @param {AepEvent} resolved */
function unattributed(resolved) {
  if (resolved.data?.resolution === "dismissed") return "Dismissed";
  return resolved.data?.resolution === "auto" ? "Settled automatically" : "Answered in the agent";
}

/** @param {AepEvent} event */
function faultOf({ data }) {
  return asText(data?.error?.message) || asText(data?.error?.type) || asText(data?.type) || asText(data?.reason);
}
