// Says where a session runs: its project, host and agent, and its parent.

import { page } from "../page.js";
import { element, refill } from "./dom.js";
import { sessionLink } from "./route.js";

/** @import { Session } from "../state/session.js" */

/** @param {Element} line @param {Session} session @param {{ isLinked: boolean }} options Whether to name the session too. */
export function drawOrigin(line, session, { isLinked }) {
  const { key, label, project, host, agent, parentName } = session;
  const parent = page.inbox.parentOf(session);
  const isAway = page.inbox.roster.isAway(session);
  refill(line, [key, label, project, parentName, parent?.label, isAway], () => [
    project && element("strong", {}, project),
    isLinked && element("span", {}, sessionLink(session)),
    element("span", {}, host ? `${agent} on ${host}${isAway ? " (away)" : ""}` : agent),
    parentName && element("span", {}, "subagent of ", parent ? sessionLink(parent) : parentName),
  ]);
}
