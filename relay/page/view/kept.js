// What a person has typed or ticked, kept through a reload of this tab, and the requests that they have put away.

const PREFIX = `tapline-draft ${location.pathname} `;

const HIDDEN = `tapline-hidden ${location.pathname}`;
const MAX_HIDDEN = 200;

/** @type {string[]} */
let hidden = [];
withStorage(() => (hidden = [...JSON.parse(localStorage.getItem(HIDDEN) ?? "[]")]));

/** @param {string} key */
export const isHidden = (key) => hidden.includes(key);

/** Keeps a request out of the list for as long as its agent cannot be reached. @param {string} key */
export function hide(key) {
  hidden = [...hidden, key].slice(-MAX_HIDDEN);
  withStorage(() => localStorage.setItem(HIDDEN, JSON.stringify(hidden)));
}

/** Restores the fields within `root`, and saves them as they change. @param {HTMLElement} root @param {string} key */
export function keepDraft(root, key) {
  const fields = /** @type {HTMLInputElement[]} */ ([...root.querySelectorAll("input, textarea")]);
  const member = (/** @type {HTMLInputElement} */ { type }) => (type === "radio" || type === "checkbox" ? "checked" : "value");
  withStorage((storage) => {
    const saved = JSON.parse(storage.getItem(PREFIX + key) ?? "[]");
    fields.slice(0, saved.length).forEach((field, index) => Object.assign(field, { [member(field)]: saved[index] }));
  });
  root.addEventListener("input", () => {
    withStorage((storage) => storage.setItem(PREFIX + key, JSON.stringify(fields.map((field) => field[member(field)]))));
  });
}

/** @param {string} key */
export const forgetDraft = (key) => withStorage((storage) => storage.removeItem(PREFIX + key));

export function forgetDrafts() {
  withStorage((storage) => Object.keys(storage).forEach((name) => name.startsWith(PREFIX) && storage.removeItem(name)));
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // With storage off or full, a draft lasts until the page is reloaded.
  }
}
