// When this device last looked at each session.

import { redraw } from "../page.js";
import { asList, asNumber, timeOf } from "../state/event.js";
import { DAY_MS } from "../state/inbox.js";
import { keptInBrowser } from "../storage.js";

/** @import { Session } from "../state/session.js" */

const MAX_LOOKS = 500;
const stored = keptInBrowser("looks");

/** Whatever ended before this counts as seen. It starts a day before the first visit. */
let floor = 0;
/** By session, the end of the latest run that was seen. @type {Map<string, number>} */
let seen = new Map();

load();
save();
// Another tab has looked.
addEventListener("storage", ({ key }) => {
  if (key !== stored.key) return;
  load();
  redraw();
});

/** @param {Session} session */
export const lastLookAt = (session) => Math.max(floor, seen.get(session.key) ?? 0);

/** @param {Session[]} sessions */
export function noteLooks(sessions) {
  const endOf = (/** @type {Session} */ { latestRun }) => (latestRun?.end ? timeOf(latestRun.end) : 0);
  const unseen = sessions.filter((session) => endOf(session) > lastLookAt(session));
  for (const session of unseen) seen.set(session.key, endOf(session));
  if (unseen.length === 0) return;
  for (const [key, time] of [...seen].sort(([, one], [, other]) => other - one).slice(MAX_LOOKS)) {
    seen.delete(key);
    floor = Math.max(floor, time);
  }
  save();
}

function load() {
  const kept = stored.readJson();
  floor = asNumber(kept?.floor) || Date.now() - DAY_MS;
  seen = new Map(asList(kept?.seen).filter(Array.isArray).map(([key, time]) => [key, asNumber(time)]));
}

function save() {
  stored.write(JSON.stringify({ floor, seen: [...seen] }));
}
