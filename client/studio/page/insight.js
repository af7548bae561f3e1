// What the model has learned: its score, its filters, their activations and its mistakes.

import { byId, cleared, colourOf, counted, make, pen, press, swatch, typed } from "./dom.js";
import { className, classOf, library, tile } from "./library.js";
import { ask, sentence } from "./link.js";

/**
 * @typedef {{width: number, shown: number, side: number, bands: number, shades: string}} Filters
 * @typedef {{edits: number, scores: number[], accuracy: number, rows: number[], predicted: number[],
 *   mistakes: number[], layers: Filters[], notes: string[]}} Review
 * @typedef {{rows: number, columns: number, frame: [number, number, number, number], shades: string}} Activations
 */

/** From dark blue to near white, ever lighter, and unlike the first brushes. */
const HEAT = [
  [20, 16, 70],
  [106, 35, 150],
  [220, 60, 160],
  [255, 235, 245],
];

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/** @param {number} level From 0 to 1. */
function heat(level) {
  const place = level * (HEAT.length - 1);
  const [below, above] = [HEAT[Math.floor(place)] ?? [], HEAT[Math.ceil(place)] ?? []];
  return below.map((low, band) => low + ((above[band] ?? low) - low) * (place % 1));
}

/** @param {number} width @param {number} height @param {(place: number) => number[]} colourAt */
function painted(width, height, colourAt) {
  const [canvas, pixels] = [make("canvas", { width, height }), new ImageData(width, height)];
  for (let place = 0; place < width * height; place++) pixels.data.set(colourAt(place), 4 * place);
  pen(canvas).putImageData(pixels, 0, 0);
  return canvas;
}

export class Insight {
  /** @type {Review | null} */ review = null;
  #layer = 0;
  /** The filter whose activations stay over the image. @type {number | null} */ #pinned = null;
  /** @type {(Activations & {levels: Uint8Array}) | null} */ #activations = null;
  #asking = new AbortController();
  #easel;
  #relabel;

  /** @param {import("./easel.js").Easel} easel @param {(row: number, index: number) => void} relabel */
  constructor(easel, relabel) {
    this.#easel = easel;
    this.#relabel = relabel;
    byId("filters").onpointerleave = () => this.#lay(this.#pinned);
  }

  /** @param {Review | null} review */
  show(review) {
    this.review = review;
    document.body.classList.toggle("untrained", !review);
    byId("score").dataset.edits = String(review?.edits ?? "");
    library.wrong = new Set(review?.rows.filter((row, at) => review.predicted[at] !== classOf(row)));
    this.#showLayer(Math.min(this.#layer, (review?.layers.length ?? 1) - 1));
    if (!review) return;
    this.#showScore(review);
    this.showMistakes();
    byId("notes").replaceChildren(...review.notes.map((note) => make("p", { className: "hint" }, sentence(note))));
  }

  /** @param {Review} review */
  #showScore({ scores, accuracy, rows }) {
    const [now = 0, before] = scores.toReversed();
    const change = Math.round(1000 * now) / 1000 - Math.round(1000 * (before ?? now)) / 1000;
    const [way, arrow] = change > 0 ? ["up", "▲"] : change < 0 ? ["down", "▼"] : ["level", ""];
    byId("score").textContent = now.toFixed(3);
    byId("change").dataset.way = way;
    byId("change").textContent = arrow
      ? `${arrow} ${Math.abs(change).toFixed(3)}`
      : before === undefined
        ? ""
        : "no change";
    byId("score-detail").textContent =
      `Macro-F1 on ${counted(rows.length, "held-out image")}, ${(100 * accuracy).toFixed(0)}% right`;

    const { context, width, height } = cleared(typed("trend", HTMLCanvasElement));
    const [least, most] = [Math.min(...scores) - 0.005, Math.max(...scores) + 0.005];
    [context.strokeStyle, context.fillStyle, context.lineWidth, context.lineJoin] = ["#7bd8b0", "#7bd8b0", 2, "round"];
    const points = scores.map((score, at) => ({
      x: 4 + ((width - 8) * at) / Math.max(1, scores.length - 1),
      y: 4 + ((height - 8) * (most - score)) / (most - least),
    }));
    for (const { x, y } of points) context.lineTo(x, y);
    context.stroke();
    for (const { x, y } of points.slice(1).slice(-1)) {
      context.beginPath();
      context.arc(x, y, 3.5, 0, 2 * Math.PI);
      context.fill();
    }
  }

  showMistakes() {
    if (!this.review) return;
    const { rows, predicted, mistakes } = this.review;
    const cards = mistakes.map((at) => {
      const [row = 0, guess = 0] = [rows[at], predicted[at]];
      const [truth, title] = [classOf(row) ?? 0, `The model says ${className(guess)}. Change the label to that`];
      const agree = make("button", { className: "small", title, onclick: () => this.#relabel(row, guess) }, "Relabel");
      const says = make(
        "span",
        { title: `Labelled ${className(truth)}` },
        swatch(colourOf(guess)),
        `${className(guess)}?`,
      );
      return make("li", {}, tile(row), says, agree);
    });
    const none = make("li", { className: "hint" }, "Every held-out image gets its class.");
    byId("mistakes").replaceChildren(...(cards.length > 0 ? cards : [none]));
    byId("mistake-count").textContent = `${library.wrong.size} of ${rows.length}`;
  }

  /** @param {number} layer */
  #showLayer(layer) {
    this.#layer = layer;
    void this.activate();
    const layers = this.review?.layers ?? [];
    const tabs = layers.map((_, own) => make("button", { onclick: () => this.#showLayer(own) }, `Layer ${own + 1}`));
    for (const [own, tab] of tabs.entries()) press(tab, own === layer);
    byId("layer-tabs").replaceChildren(...(tabs.length > 1 ? tabs : []));
    const { width = 0, shown = 0, side = 1, bands = 1, shades = "" } = layers[layer] ?? {};
    byId("filter-count").textContent = shown < width ? `${shown} of ${width}` : width ? String(width) : "";
    const levels = bytesOf(shades);
    const buttons = Array.from({ length: shown }, (_, filter) => {
      const start = (/** @type {number} */ place) => (filter * side * side + place) * bands;
      const picture = painted(side, side, (place) => [
        ...[0, 1, 2].map((band) => levels[start(place) + (band % bands)] ?? 0),
        255,
      ]);
      const button = make("button", { ariaLabel: `Filter ${filter + 1}` }, picture);
      button.onpointerenter = button.onfocus = () => this.#lay(filter);
      button.onclick = () => {
        this.#pinned = this.#pinned === filter ? null : filter;
        for (const [own, other] of buttons.entries()) press(other, own === this.#pinned);
        this.#lay(this.#pinned);
      };
      press(button, filter === this.#pinned);
      return button;
    });
    byId("filters").replaceChildren(...buttons);
  }

  /** Fetches the layer's responses to the image on the canvas. */
  async activate() {
    this.#asking.abort();
    this.#asking = new AbortController();
    const [{ signal }, path] = [this.#asking, `activations/${library.current}/${this.#layer}`];
    // An image may be too small for the layers, and then it has none.
    const answer = this.review && library.current >= 0 ? await ask(path, undefined, signal).catch(() => null) : null;
    if (signal.aborted) return;
    this.#activations = answer && { ...answer, levels: bytesOf(answer.shades) };
    this.#lay(this.#pinned);
  }

  /** @param {number | null} filter */
  #lay(filter) {
    const { rows = 0, columns = 0, frame, levels } = this.#activations ?? {};
    const own = filter === null ? undefined : levels?.subarray(filter * rows * columns, (filter + 1) * rows * columns);
    this.#easel.overlay = null;
    byId("overlay-key").hidden = !own?.length;
    if (frame && own?.length) {
      const peak = Math.max(1, ...own);
      const colourAt = (/** @type {number} */ place) => {
        const level = (own[place] ?? 0) / peak;
        return [...heat(level), 30 + 170 * level];
      };
      this.#easel.overlay = { picture: painted(columns, rows, colourAt), frame };
      byId("overlay-name").textContent = `Filter ${(filter ?? 0) + 1}`;
    }
    this.#easel.redraw();
  }
}
