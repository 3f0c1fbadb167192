// Building elements. Text only ever becomes text nodes, with its invisible characters made visible.

/** @typedef {Node | string | false | undefined} Child */

/** A button that has just come or moved takes no press, lest it get one meant for another. */
export const SETTLING_MS = 500;

/** Controls, direction marks, zero-width characters and look-alike spaces. */
const INVISIBLE = /((?![ \n\t])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

/** Replaces an element's content. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children) {
    if (typeof child === "string") appendVisibly(content, child);
    else if (child) content.append(child);
  }
  parent.replaceChildren(content);
}

/** @param {DocumentFragment} content @param {string} text */
function appendVisibly(content, text) {
  text.split(INVISIBLE).forEach((part, index) => {
    const code = () => part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    content.append(index % 2 === 0 ? part : element("span", { class: "invisible" }, `U+${code()}`));
  });
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element unless it was last filled from equal inputs, which keeps focus and selection.
 * @param {Element} parent @param {unknown} inputs @param {() => Child[]} build
 */
export function refill(parent, inputs, build) {
  const signature = JSON.stringify(inputs);
  if (drawnFrom.get(parent) === signature) return;
  drawnFrom.set(parent, signature);
  fill(parent, ...build());
}

/** @param {Element} parent @param {string} text */
export const setText = (parent, text) => refill(parent, text, () => [text]);

/** Makes `children` the parent's children, moving as few as it can. @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const [wanted, focused] = [new Set(children), document.activeElement];
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let cursor = parent.firstElementChild;
  for (const child of children) {
    if (child === cursor) cursor = cursor.nextElementSibling;
    else parent.insertBefore(child, cursor);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Asks in a modal dialog, where going back is the default.
 * @param {string} title @param {string} text @param {string} action
 */
export async function confirmed(title, text, action) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  setText(byId("confirm-title"), title);
  setText(byId("confirm-text"), text);
  const yes = /** @type {HTMLButtonElement} */ (byId("confirm-yes"));
  setText(yes, action);
  yes.disabled = true;
  setTimeout(() => (yes.disabled = false), SETTLING_MS);
  dialog.returnValue = "no";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}
