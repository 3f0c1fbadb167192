// The modal question before a step that cannot be taken back. Going back is the default.

import { button, byId, element, fill } from "./dom.js";
import { decidingButton, guarded, holdBackAll } from "./guard.js";

/** @import { Child } from "./dom.js" */

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
let isStillAsked = () => true;

/**
 * @param {{ title: string, body: Child[], action: string, holds: () => boolean }} question
 *   It closes by itself, as a no, once `holds` is false.
 */
export async function confirmed({ title, body, action, holds }) {
  isStillAsked = holds;
  const back = button("Go back", "", () => close("no"));
  back.autofocus = true;
  guarded(() => {
    const actions = element("div", { class: "actions" }, back, decidingButton(action, "danger", () => close("yes")));
    fill(dialog, element("div", {}, element("h2", { id: "confirm-title" }, title), ...body, actions));
    dialog.returnValue = "no";
    dialog.showModal();
  });
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes" && holds();
}

export function reviewConfirmation() {
  if (dialog.open && !isStillAsked()) close("no");
}

/** @param {"yes" | "no"} answer */
function close(answer) {
  dialog.close(answer);
  holdBackAll();
}
