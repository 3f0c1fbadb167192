// The screen that starts a task: on which machine, in which project, with which agent, and what to do.

import { commands, drawNow, link, page } from "../page.js";
import { START } from "../state/commands.js";
import { asText, lookUp } from "../state/event.js";
import { mayAnswer, mayPrompt } from "../state/identity.js";
import { offersIn, projectsIn } from "../state/offers.js";
import { keptInBrowser } from "../storage.js";
import { promptsAdvice, roleAdvice } from "./advice.js";
import { Composer } from "./composer.js";
import { byId, code, element, fill, hint, refill } from "./dom.js";
import { progressNotice, progressOf } from "./progress.js";
import { addressOf, chosenScreen } from "./route.js";

/** @import { Inbox } from "../state/inbox.js" */
/** @import { Offer } from "../state/offers.js" */
/** @import { Child } from "./dom.js" */

const MODES = { ask: "Asks first", edits: "Edits freely", plan: "Only plans" };
/** The machine and the agent of the last task. */
const lastChoices = keptInBrowser("last-choices");

const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (byId(`task-${name}`));

/** Made anew with each sign-in. @type {{ inbox: Inbox, composer: Composer } | undefined} */
let held;
/** @type {Offer | undefined} */
let chosenOffer;
/** The start whose session has been gone to. */
let followed = "";

byId("task-choices").oninput = drawNow;

export function drawNewTask() {
  const { inbox, history } = page;
  const isShown = link.isSignedIn && chosenScreen() === "new";
  const offers = offersIn(inbox);
  byId("new-task").hidden = !isShown;
  byId("new-task-link").hidden = !mayAnswer(commands.you) || !history;
  if (held?.inbox !== inbox) begin();
  if (!isShown || !held) return;

  const { composer } = held;
  const usable = mayPrompt(commands.you) ? offers.filter(({ obstacle }) => !obstacle) : [];
  chosenOffer = drawChoices(usable);
  composer.draw(chosenOffer !== undefined, offers.map(({ session }) => session));
  const { outcome } = composer;
  const name = asText(outcome?.proof?.data?.session);
  const started = name ? [...inbox.sessions.values()].find((session) => session.name === name) : undefined;
  if (outcome && started && outcome.id !== followed) {
    followed = outcome.id;
    location.replace(addressOf(started));
  }
  const unready = offers.filter(({ obstacle, machine }) => obstacle === "start-off" && !usable.some((other) => other.machine === machine));
  const hosts = [...new Set(unready.map(({ host }) => host))].join(", ");
  const isStarted = name !== "" && !started;
  refill(byId("task-status"), [progressOf(outcome), isStarted, commands.you, usable.length, hosts, !history], () => [
    progressNotice(outcome, { failure: "Not started. " }),
    isStarted && hint("It has started. Waiting for its first word…"),
    ...advice(usable, hosts),
  ]);
}

function begin() {
  const { inbox } = page;
  const purpose = { owner: inbox, key: "new-task", label: "What should it do?", action: "Start", onSubmit: start };
  held = { inbox, composer: new Composer(purpose) };
  fill(byId("task-prompt"), held.composer.form);
  for (const select of byId("new-task").querySelectorAll("select")) refill(select, [], () => []);
}

/** @param {Offer[]} usable @param {string} hosts Those that name no folder for tasks. @returns {Child[]} */
function advice(usable, hosts) {
  const { you } = commands;
  if (!page.history) return [hint("Looking for your machines…")];
  if (!mayPrompt(you)) return [hint(...roleAdvice("start a task", you?.role))];
  if (hosts) return [hint(`To start tasks on ${hosts}, put a line such as `, code('start_in = ["~/work"]'), " in its ", code("config.toml"), ".")];
  return usable.length > 0 ? [] : [hint("No connected machine offers an agent. ", ...promptsAdvice("start tasks"))];
}

function start() {
  const project = field("project").value || field("folder").value.trim();
  if (!chosenOffer || (!project && !field("folder").reportValidity())) return;
  const { session, machine, agent } = chosenOffer;
  lastChoices.write(JSON.stringify({ machine, agent }));
  const [mode, model] = ["mode", "model"].map((name) => field(name).value.trim() || undefined);
  held?.composer.send({ type: START, session: session.name, data: { project, mode, model, worktree: field("worktree").checked || undefined } });
}

/** Gives the offer that is chosen. @param {Offer[]} usable */
function drawChoices(usable) {
  const last = lastChoices.readJson();
  const machines = new Map(usable.map(({ machine, host }) => [machine, host]));
  const shown = field("machine").value;
  // A machine that drops out stays chosen, lest the task go to another.
  if (shown && !machines.has(shown)) machines.set(shown, `${shown.split("/")[2]} (away)`);
  const machine = drawSelect("machine", [...machines].sort(), last?.machine);
  const offers = usable.filter((offer) => offer.machine === machine);
  byId("task-choices").hidden = byId("task-options").hidden = !machine;
  if (offers.length === 0) return undefined;

  const { recent, others } = projectsIn(offers);
  const project = drawSelect("project", [...[...recent, ...others].map((path) => [path, path]), ["", "Another folder…"]]);
  const agent = drawSelect("agent", offers.map(({ agent, title }) => [agent, title]).sort(), last?.agent);
  const offer = offers.find((each) => each.agent === agent);
  drawSelect("mode", (offer?.modes ?? []).map((mode) => [mode, lookUp(MODES, mode) ?? mode]), "ask");
  byId("task-folder-field").hidden = project !== "";
  return offer;
}

/**
 * Gives the value. What the person sees chosen stays so for as long as it is on offer.
 * @param {string} name @param {string[][]} choices Each value with its label. @param {unknown} [usual]
 */
function drawSelect(name, choices, usual) {
  const select = field(name);
  const held = select.childElementCount > 0 ? select.value : undefined;
  refill(select, choices, () => {
    const chosen = [held, usual].find((wanted) => choices.some(([value]) => value === wanted));
    return choices.map(([value, label]) => element("option", value === chosen ? { value, selected: "" } : { value }, label));
  });
  return select.value;
}
