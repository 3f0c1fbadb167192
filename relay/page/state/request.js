// What a request asks, how it can be answered, and whether a person can see all of it.

import { asLabelled, asList, asText } from "./event.js";

/** @import { AepEvent } from "./event.js" */

const REFUSING_OPTIONS = ["reject", "deny", "no"];
/** tapline's prompts end with a line that says what the option `always` would allow. */
const GRANTS = '"Always allow" grants: ';

/** @param {string} option */
export const isRefusing = (option) => REFUSING_OPTIONS.includes(option);

/** @param {AepEvent} event */
export function readRequest(event) {
  const kind = asText(event.data?.kind) || "other";
  const options = asLabelled(event.data?.options);
  const lines = withoutPreamble(event).split("\n");
  const hasGrants = options.some(({ id }) => id === "always") && lines.at(-1)?.startsWith(GRANTS);
  const grants = hasGrants ? lines.pop()?.slice(GRANTS.length) : undefined;
  return {
    kind,
    prompt: lines.join("\n"),
    grants,
    options,
    fields: asLabelled(event.data?.fields),
    isAnswerable: asList(event.data?.respond_via).includes("control"),
    omission: omissionIn(event),
  };
}

/** The prompt, less those words of tapline's that a card's heading repeats. @param {AepEvent} event */
function withoutPreamble({ agent, subject, data }) {
  const prompt = asText(data?.prompt);
  const preamble = `Permission requested: ${subject} — `;
  if (prompt.startsWith(preamble)) return prompt.slice(preamble.length);
  return prompt.replace(/s$/, "") === `${agent} asks ${asList(data?.fields).length} question` ? "" : prompt;
}

/** Why the request is incomplete, if it is. @param {AepEvent} event */
function omissionIn(event) {
  if (event.capture !== "redacted" && event.capture !== "full") {
    return "The agent's capture level hides what it asks.";
  }
  const { prompt, options, fields } = event.data ?? {};
  const choices = asLabelled(fields).flatMap((field) => asLabelled(field.choices));
  const labels = [...asLabelled(options), ...asLabelled(fields), ...choices].map(({ label }) => label);
  const shown = [asText(prompt), ...labels].join("\n");
  if (shown.includes("[CUT:")) return "Part of this request was cut for length.";
  return shown.includes("[REDACTED:") ? "Part of this request was redacted." : "";
}
