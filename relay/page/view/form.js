// The fields of an AEP-0006 form, and reading the values back from them.

import { asLabelled } from "../state/event.js";
import { element } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} id
 * @property {string} label
 * @property {unknown} [type]
 * @property {unknown} [required]
 * @property {unknown} [multi]
 * @property {unknown} [other]
 * @property {unknown} [choices]
 * @property {unknown} [min]
 * @property {unknown} [max]
 */
/** @typedef {{ root: HTMLElement, read: () => unknown }} Control `read` gives undefined for no answer. */

const YES_OR_NO = [
  { id: true, label: "Yes" },
  { id: false, label: "No" },
];

/** @param {Field[]} fields @param {(values: Record<string, unknown>) => void} onAnswer */
export function answerForm(fields, onAnswer) {
  const controls = fields.map((field, index) => ({ field, ...controlFor(field, `field-${index}`) }));
  const missing = element("p", { class: "notice error", role: "alert", hidden: "" }, "This needs an answer.");
  const submit = element("button", { class: "primary" }, "Send answer");
  const form = element("form", {}, ...controls.map(({ root }) => root), element("div", { class: "actions" }, submit));
  form.onsubmit = (submission) => {
    submission.preventDefault();
    if (submit.ariaDisabled === "true") return;
    const unanswered = controls.find(({ field, read }) => field.required && read() === undefined);
    missing.hidden = !unanswered;
    if (unanswered) {
      unanswered.root.after(missing);
      unanswered.root.querySelector("input")?.focus();
      return;
    }
    onAnswer(Object.fromEntries(controls.map(({ field, read }) => [field.id, read()])));
  };
  return form;
}

/** @param {Field} field @param {string} name @returns {Control} */
function controlFor(field, name) {
  if (field.type === "select") return choiceControl(field, name, asLabelled(field.choices));
  if (field.type === "boolean") return choiceControl({ id: field.id, label: field.label }, name, YES_OR_NO);
  const isNumber = field.type === "number";
  const input = element("input", isNumber ? { type: "number", step: "any" } : { type: "text" });
  if (typeof field.min === "number") input.min = `${field.min}`;
  if (typeof field.max === "number") input.max = `${field.max}`;
  return {
    root: element("label", { class: "field" }, element("span", {}, field.label), input),
    read() {
      if (input.value.trim() === "") return undefined;
      return isNumber ? input.valueAsNumber : input.value;
    },
  };
}

/** @param {Field} field @param {string} name @param {{ id: unknown, label: string }[]} choices @returns {Control} */
function choiceControl(field, name, choices) {
  const type = field.multi ? "checkbox" : "radio";
  const boxes = choices.map((choice) => ({ ...choice, box: element("input", { type, name }) }));
  const rows = boxes.map(({ box, label }) => element("label", { class: "choice" }, box, element("span", {}, label)));

  const otherBox = element("input", { type, name, "aria-label": "Another answer" });
  const otherText = element("input", { type: "text", placeholder: "Something else", "aria-label": "Something else" });
  otherText.oninput = () => (otherBox.checked = otherText.value !== "");
  const otherRow = Boolean(field.other) && element("div", { class: "choice" }, otherBox, otherText);

  return {
    root: element("fieldset", { class: "field" }, element("legend", {}, field.label), ...rows, otherRow),
    read() {
      const picks = boxes.filter(({ box }) => box.checked).map(({ id }) => id);
      if (otherBox.checked && otherText.value.trim() !== "") picks.push(otherText.value);
      return field.multi && picks.length > 0 ? picks : picks[0];
    },
  };
}
