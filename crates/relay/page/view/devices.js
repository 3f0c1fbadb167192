// The owner's list of devices, each of which can be revoked.

import { askRelay } from "../http.js";
import { link } from "../page.js";
import { confirmed } from "./confirm.js";
import { button, byId, element, fill, hint, notice } from "./dom.js";
import { ago, joined } from "./format.js";

/** @import { Identity } from "../state/identity.js" */
/** @typedef {Identity & { last_used?: string }} Entry */

const PATIENCE_MS = 10_000;

/** Empty for a token that is neither narrow nor lapses. @param {Identity} device */
export function limitsOf({ projects, hosts, expires }) {
  const end = expires && `${Date.parse(expires) < Date.now() ? "lapsed at" : "until"} ${new Date(expires).toLocaleString()}`;
  return [projects && `only in ${projects.join(" or ")}`, hosts && `only on ${hosts.join(" or ")}`, end].filter(Boolean).join(", ");
}

const section = byId("device").appendChild(element("section", { id: "devices", hidden: "" }));
let drawn = "";

/** @param {Identity | undefined} you */
export const showDevicesTo = (you) => void (section.hidden = !you?.manages);

/** @param {Identity | undefined} you @param {string} [news] */
export async function reviewDevices(you, news) {
  if (!you?.manages) return;
  const { devices, detail } = await call("GET", "devices");
  // Drawing it again would move the buttons, and drop the focus.
  const state = JSON.stringify([devices?.map((/** @type {Entry} */ device) => device.name), detail]);
  if (state === drawn && !news) return;
  drawn = state;
  const rows = (devices ?? []).map((/** @type {Entry} */ device) => deviceRow(device, you));
  const empty = devices?.length === 0 && hint("There are none yet. “tapline pair” signs one in.");
  fill(section, element("h3", {}, "Devices"), ...rows, empty, detail && notice("error", detail), news && notice("plain", news));
}

/** @param {Entry} device @param {Identity} you */
function deviceRow(device, you) {
  const { name, role, last_used: used } = device;
  const facts = joined(role, limitsOf(device), used ? `used ${ago(Date.now() - Date.parse(used))}` : "never used");
  const revoke = async () => {
    const body = [element("p", {}, "Its token ends at once. To come back, it must pair again.")];
    if (!(await confirmed({ title: `Revoke ${name}?`, body, action: "Yes, revoke", holds: () => !section.hidden }))) return;
    const { detail } = await call("DELETE", `devices/${encodeURIComponent(name)}`);
    reviewDevices(you, detail ? `${name} may not be revoked: ${detail}` : `${name} is revoked.`);
  };
  const action = name === you.name ? hint("This device") : button(`Revoke ${name}`, "refusing", revoke);
  return element("div", {}, element("p", {}, element("b", {}, name), ` ${facts}`), action);
}

/** A failure has a `detail`. @param {string} method @param {string} path */
async function call(method, path) {
  const { body } = await askRelay(method, path, { token: link.token, patience: PATIENCE_MS });
  return body ?? { detail: "the relay did not answer" };
}
