// A session's todos: how far it is and the step in hand, opening to the whole list.

import { element, refill } from "./dom.js";
import { guarded } from "./guard.js";
import { prose } from "./text.js";

/** @import { Todo } from "../state/session.js" */

export function todosView() {
  const summary = element("summary");
  const list = element("ul");
  const root = element("details", { class: "todos" }, summary, list);
  summary.onclick = (click) => {
    click.preventDefault();
    guarded(() => (root.open = !root.open));
  };

  /** @param {Todo[]} todos */
  function draw(todos) {
    const done = todos.filter(({ status }) => status === "completed").length;
    const inHand = todos.find(({ status }) => status === "in_progress")?.title ?? "";
    root.hidden = todos.length === 0;
    refill(summary, [done, todos.length, inHand], () => [element("b", {}, `${done} of ${todos.length} todos done`), prose(inHand)]);
    refill(list, todos, () =>
      todos.map(({ status, title }, index) => element("li", { "data-status": status }, prose(title || `Todo ${index + 1}`))),
    );
  }

  return { root, draw };
}
