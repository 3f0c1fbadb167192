// What a session has changed: its branch, its commits and each file's diff, asked of the machine that has them.

import { askForDiff } from "../history.js";
import { page } from "../page.js";
import { asList, asText, lookUp } from "../state/event.js";
import { CHANGES } from "../state/session.js";
import { fileView } from "./diff.js";
import { button, code, element, fill, hint, notice } from "./dom.js";
import { changesText } from "./format.js";
import { guarded } from "./guard.js";
import { prose } from "./text.js";

/** @import { Session } from "../state/session.js" */

/** The lines that the files share before any is unfolded. */
const SHOWN_LINES = 200;
const OMISSIONS = {
  huge: "It is too large to compare.",
  binary: "It is binary.",
  denied: "A rule denies reading it.",
  ignored: "Git ignores it, so its content is not shown.",
};

/** @param {Session} session */
export function changesView(session) {
  const root = element("div", { class: "talk changes" });
  /** What had happened when it was last asked. Nothing is asked while it is out of sight. */
  let askedAfter = "";
  let lastQuestion = 0;

  /** @param {boolean} isShown */
  function draw(isShown) {
    const happened = isShown && page.history ? `${session.latest(CHANGES)?.id}` : "";
    root.hidden = !isShown;
    if (!happened) fill(root, hint("Asking its machine…"));
    else if (happened !== askedAfter) ask();
    askedAfter = happened;
  }

  async function ask() {
    const question = ++lastQuestion;
    const { body, fault } = await askForDiff(session.name);
    if (question !== lastQuestion) return;
    const again = button(fault ? "Try again" : "Look again", "minor", () => {
      fill(root, hint("Asking its machine…"));
      ask();
    });
    guarded(() => fill(root, ...(fault ? [notice("warning", prose(`The changes cannot be shown: ${fault}.`))] : parts(body)), again));
  }

  /** @param {any} answer */
  function parts({ data, incomplete }) {
    const [note, branch] = [asText(data?.note), asText(data?.branch)];
    const files = asList(data?.files).filter((file) => asText(file?.path));
    const commits = asList(data?.commits).map((commit) => element("li", {}, code(asText(commit?.id)), " ", prose(asText(commit?.subject))));
    const share = Math.floor(SHOWN_LINES / files.length);
    return [
      (files.length > 0 || !note) && element("p", {}, element("b", {}, changesText(data?.totals) || "No file has changed"), ...(branch ? [" on ", code(branch)] : [])),
      note && notice("plain", prose(note)),
      asList(incomplete).includes("redacted") && hint("Secrets are hidden."),
      commits.length > 0 && element("ul", { class: "commits", "aria-label": "Commits" }, ...commits),
      ...files.map((file) => changedFileView(file, share < 8 ? 0 : share)),
    ];
  }

  /** @param {any} file @param {number} lines @returns {HTMLElement} */
  function changedFileView(file, lines) {
    const view = fileView(file, lines);
    const remarks = [lookUp(OMISSIONS, file.omitted), ...asList(file.remarks)].filter(asText);
    view.firstElementChild?.after(...remarks.map((remark) => hint(prose(remark))));
    if (file.omitted !== "room") return view;
    const show = button("Show its diff", "unfold", async () => {
      const { body, fault } = await askForDiff(session.name, file.path);
      const whole = asList(body?.data?.files).find((each) => each?.path === file.path);
      view.replaceWith(changedFileView(whole ?? { ...file, remarks: [`Its diff cannot be shown: ${fault ?? "it has changed back"}.`] }, SHOWN_LINES));
    });
    view.append(show);
    return view;
  }

  return { root, draw };
}
