// Pictures that go with a prompt. They are scaled down here, which also drops a photo's place and time.

import { redraw } from "../page.js";
import { button, element, fill, notice } from "./dom.js";

const MAX_PICTURES = 4;
/** Four are within tapline's limit, and one gets through a poor link before its command expires. */
const MAX_BYTES = 150 * 1024;
/** Models scale down what is longer. */
const LONGEST_EDGE = 1568;
const TYPE = "image/jpeg";
const PREFIX = `data:${TYPE};base64,`;

export class Pictures {
  /** How many pastes or choices are still being read. */
  #readings = 0;
  /** Each as a data URL. @type {string[]} */
  #pictures = [];
  #chooser = element("input", { type: "file", accept: "image/*", multiple: "", hidden: "" });
  #previews = element("div", { class: "previews" });
  #fault = element("div", { role: "status" });
  root = element("div", { class: "pictures" }, this.#chooser, this.#previews, this.#fault);
  button = button("+", "attach", () => this.#chooser.click());

  /** @param {HTMLElement} box Takes pasted pictures. */
  constructor(box) {
    this.button.ariaLabel = this.button.title = "Attach a picture";
    this.#chooser.onchange = () => {
      this.#add([...(this.#chooser.files ?? [])]);
      this.#chooser.value = "";
    };
    box.addEventListener("paste", ({ clipboardData }) => this.#add([...(clipboardData?.files ?? [])]));
  }

  /** Whether one is being read, so that a prompt sent now would lack it. */
  get isBusy() {
    return this.#readings > 0;
  }

  /** As a command carries them. */
  get images() {
    return this.#pictures.length > 0 ? this.#pictures.map((url) => ({ type: TYPE, data: url.slice(PREFIX.length) })) : undefined;
  }

  clear() {
    this.#show([]);
  }

  /** @param {File[]} files */
  async #add(files) {
    const faults = new Set();
    this.#readings += 1;
    for (const file of files) {
      const url = await scaledDown(file).catch(() => undefined);
      if (!url) faults.add(`${file.name} is no picture that this browser can read.`);
      else if (this.#pictures.length === MAX_PICTURES) faults.add(`A prompt takes at most ${MAX_PICTURES} pictures.`);
      else this.#pictures.push(url);
    }
    this.#readings -= 1;
    this.#show(this.#pictures, [...faults].join(" "));
  }

  /** @param {string[]} pictures */
  #show(pictures, fault = "") {
    this.#pictures = pictures;
    const previews = pictures.map((src, index) => {
      const preview = element("button", { type: "button", "aria-label": `Remove picture ${index + 1}` }, element("img", { src, alt: "" }));
      preview.onclick = () => this.#show(pictures.toSpliced(index, 1));
      return preview;
    });
    fill(this.#previews, ...previews);
    fill(this.#fault, fault && notice("error", fault));
    redraw();
  }
}

/** @param {File} file */
async function scaledDown(file) {
  const bitmap = await createImageBitmap(file);
  const canvas = element("canvas");
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let scale = Math.min(1, LONGEST_EDGE / Math.max(bitmap.width, bitmap.height)); ; scale *= 0.8) {
    [canvas.width, canvas.height] = [bitmap.width, bitmap.height].map((edge) => Math.ceil(edge * scale));
    // JPEG would make what is transparent black.
    Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    const url = canvas.toDataURL(TYPE, 0.8);
    if ((url.length - PREFIX.length) * 0.75 <= MAX_BYTES) return url;
  }
}
