// The AEP envelope, and safe reading of payloads. The relay validates only the envelope.

/**
 * @typedef {object} AepEvent
 * @property {string} id
 * @property {string} type
 * @property {string} time
 * @property {string} source
 * @property {string} agent
 * @property {string} [session]
 * @property {string} [run]
 * @property {string} [subject]
 * @property {string} [cause]
 * @property {number} [epoch]
 * @property {number} [seq]
 * @property {string} [severity]
 * @property {string} [capture]
 * @property {any} [data]
 */

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : "");

/** @param {unknown} value */
export const asNumber = (value) => (typeof value === "number" ? value : 0);

/** @param {unknown} value @returns {any[]} */
export const asList = (value) => (Array.isArray(value) ? value : []);

/** The members of a list that have an id, such as options or fields. @param {unknown} value */
export function asLabelled(value) {
  const items = asList(value).filter((item) => asText(item?.id));
  return items.map((item) => ({ ...item, label: asText(item.label) || item.id }));
}

/** Milliseconds since 1970. @param {AepEvent} event */
export const timeOf = (event) => Date.parse(event.time) || 0;

/** Orders the events of one session. @param {AepEvent} first @param {AepEvent} second */
export function byPosition(first, second) {
  return (first.epoch ?? 0) - (second.epoch ?? 0) || (first.seq ?? 0) - (second.seq ?? 0);
}
