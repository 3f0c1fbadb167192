// What all history has of the words in the search box: prompts, replies, commands and file names.

import { searchHistory } from "../history.js";
import { page } from "../page.js";
import { asList, asText } from "../state/event.js";
import { keyOf } from "../state/inbox.js";
import { byId, code, element, fill, hint, notice } from "./dom.js";
import { clock, joined } from "./format.js";
import { guarded } from "./guard.js";
import { addressOf } from "./route.js";
import { prose, strictly } from "./text.js";

/** @import { Child } from "./dom.js" */

const SHORTEST_TEXT = 3;
/** A search reads the whole journal, so it waits for a pause in the typing. */
const PAUSE_MS = 500;

let sought = "";
let timer = 0;

/** @param {string} typed */
export function drawHits(typed) {
  const text = page.history && typed.trim().length >= SHORTEST_TEXT ? typed.trim() : "";
  if (text === sought) return;
  sought = text;
  clearTimeout(timer);
  fill(byId("hits"), text && hint("Searching all history…"));
  if (text) timer = setTimeout(() => search(text), PAUSE_MS);
}

/** @param {string} text */
async function search(text) {
  const { status, body, fault } = await searchHistory(text);
  if (text !== sought) return;
  const failure = status === 404 ? hint("This relay keeps no history to search, so only the names of sessions were compared.") : notice("warning", prose(`History could not be searched: ${fault}.`));
  guarded(() => fill(byId("hits"), ...(fault ? [failure] : hitsView(body, text))));
}

/** @param {any} answer @param {string} text @returns {Child[]} */
function hitsView({ hits, more }, text) {
  const items = asList(hits).map((hit) => {
    const [source, session, excerpt, id] = [hit.source, hit.session, hit.excerpt, hit.id].map(asText);
    const about = joined(asText(hit.title) || session, asText(hit.project), asText(hit.kind), clock(Date.parse(hit.time) || 0));
    const found = ["command", "file"].includes(hit.kind) ? code("") : element("span", { dir: "auto" });
    fill(found, ...withMark(excerpt, text, found.matches("code") ? strictly : prose));
    const link = element("a", { href: addressOf({ key: keyOf(source, session) }, { event: id }) }, found, element("span", { class: "hint" }, prose(about)));
    return element("li", {}, link);
  });
  if (items.length === 0) return [hint("No prompt, reply, command or file name has that text.")];
  return [element("h3", {}, "In all history"), element("ul", { class: "panel" }, ...items), more === true && hint("There are more. A longer text narrows them.")];
}

/** @param {string} excerpt @param {string} text @param {(text: string) => Node} render */
function withMark(excerpt, text, render) {
  const start = excerpt.toLowerCase().indexOf(text.toLowerCase());
  if (start < 0) return [render(excerpt)];
  const end = start + text.length;
  return [render(excerpt.slice(0, start)), element("mark", {}, render(excerpt.slice(start, end))), render(excerpt.slice(end))];
}
