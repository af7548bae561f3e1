// The canvas: one image, its marks and an overlay, with a brush, panning and zooming.

import { clamp, cleared, eachFrame, make, pen } from "./dom.js";

/**
 * @typedef {[x: number, y: number, label: number | null]} Touch
 * @typedef {{x: number, y: number}} Point
 * @typedef {{picture: CanvasImageSource, frame: [number, number, number, number]}} Overlay
 */

export class Easel {
  /** A label, `null` for the eraser, or "pan". @type {number | null | "pan"} */ tool = 1;
  /** In the image's pixels. */ size = 3;
  showsMarks = true;
  /** @type {Overlay | null} */ overlay = null;
  /** @type {HTMLImageElement | null} */ #image = null;
  /** Each marked pixel's label, by its place in reading order. @type {Map<number, number>} */ #marks = new Map();
  #ink = make("canvas");
  #view = { x: 0, y: 0, scale: 1 };
  /** @type {Map<number, Point>} */ #pointers = new Map();
  /** Whether those are fingers. */ #isByTouch = false;
  /** What the stroke in progress has painted over. @type {Map<number, number | null> | null} */ #stroke = null;
  /** @type {Point | null} */ #hover = null;
  #isSpaceHeld = false;
  #canvas;
  #colourOf;
  #onStroke;
  redraw = eachFrame(() => this.#draw());

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {(label: number) => string} colourOf
   * @param {(after: Touch[], before: Touch[]) => void} onStroke
   */
  constructor(canvas, colourOf, onStroke) {
    this.#canvas = canvas;
    this.#colourOf = colourOf;
    this.#onStroke = onStroke;
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#lift(event);
    canvas.onpointerleave = () => this.#hoverAt(null);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(2 ** (-clamp(event.deltaY, -100, 100) / 300), this.#at(event));
    };
    for (const type of /** @type {const} */ (["keydown", "keyup"])) {
      addEventListener(type, (event) => {
        if (event.key === " ") this.#isSpaceHeld = type === "keydown";
      });
    }
    new ResizeObserver(() => this.fit()).observe(canvas);
  }

  get isDrawing() {
    return this.#stroke !== null;
  }

  /** @param {HTMLImageElement | null} image @param {Touch[]} marks */
  show(image, marks) {
    [this.#image, this.overlay, this.#stroke] = [image, null, null];
    [this.#ink.width, this.#ink.height] = [image?.width ?? 1, image?.height ?? 1];
    this.replace(marks);
    this.fit();
  }

  /** @param {Touch[]} marks */
  replace(marks) {
    this.#marks.clear();
    pen(this.#ink).clearRect(0, 0, this.#ink.width, this.#ink.height);
    this.apply(marks);
  }

  /** @param {Touch[]} touches */
  apply(touches) {
    const ink = pen(this.#ink);
    for (const [x, y, label] of touches) {
      if (label === null) {
        this.#marks.delete(y * this.#ink.width + x);
        ink.clearRect(x, y, 1, 1);
      } else {
        this.#marks.set(y * this.#ink.width + x, label);
        ink.fillStyle = this.#colourOf(label);
        ink.fillRect(x, y, 1, 1);
      }
    }
    this.redraw();
  }

  fit() {
    const [{ width, height }, { clientWidth, clientHeight }] = [this.#ink, this.#canvas];
    const scale = 0.94 * Math.min(clientWidth / width, clientHeight / height);
    this.#view = { x: (clientWidth - width * scale) / 2, y: (clientHeight - height * scale) / 2, scale };
    this.redraw();
  }

  /** @param {number} factor @param {Point} fixed */
  zoom(factor, fixed = { x: this.#canvas.clientWidth / 2, y: this.#canvas.clientHeight / 2 }) {
    const { x, y, scale } = this.#view;
    const by = clamp(scale * factor, 64 / Math.max(this.#ink.width, this.#ink.height), 96) / scale;
    this.#view = { x: fixed.x + (x - fixed.x) * by, y: fixed.y + (y - fixed.y) * by, scale: scale * by };
    this.redraw();
  }

  /** @param {MouseEvent} event */
  #at({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {PointerEvent} event */
  #press(event) {
    // The hand that holds a pen rests on the screen, and may land before the pen or after it.
    const isTouch = event.pointerType === "touch";
    if (this.#pointers.size > 0 && isTouch !== this.#isByTouch) {
      if (isTouch) return;
      this.#dropStroke();
      this.#pointers.clear();
    }
    this.#isByTouch = isTouch;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#at(event));
    if (this.#pointers.size > 1) {
      // A second finger means that the first was no stroke.
      this.#dropStroke();
    } else if (this.#image && this.tool !== "pan" && !this.#isSpaceHeld && event.button !== 1) {
      this.#stroke = new Map();
      this.#paint(this.#at(event), this.#at(event), event);
    }
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const [from, to] = [this.#pointers.get(event.pointerId), this.#at(event)];
    this.#hoverAt(event.pointerType === "touch" ? null : to);
    if (!from) return;
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    if (this.#stroke) {
      this.#paint(from, to, event);
      return;
    }
    this.#view.x += (to.x - from.x) / this.#pointers.size;
    this.#view.y += (to.y - from.y) / this.#pointers.size;
    if (other) {
      const apart = (/** @type {Point} */ point) => Math.max(1, Math.hypot(point.x - other.x, point.y - other.y));
      this.zoom(apart(to) / apart(from), { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 });
    }
  }

  /** @param {PointerEvent} event */
  #lift(event) {
    if (!this.#pointers.delete(event.pointerId)) return;
    // That is how a system takes back what it has found to be a palm.
    if (event.type === "pointercancel" && this.#isByTouch) this.#dropStroke();
    const [after, before] = [this.#touches((place) => this.#marks.get(place) ?? null), this.#touches((_, old) => old)];
    this.#stroke = null;
    if (after.length > 0) this.#onStroke(after, before);
  }

  #dropStroke() {
    this.apply(this.#touches((_, before) => before));
    this.#stroke = null;
  }

  /** @param {Point | null} point */
  #hoverAt(point) {
    this.#hover = point;
    this.redraw();
  }

  /** @param {(place: number, before: number | null) => number | null} labelOf @returns {Touch[]} */
  #touches(labelOf) {
    const { width } = this.#ink;
    return [...(this.#stroke ?? [])].map(([place, old]) => [
      place % width,
      Math.floor(place / width),
      labelOf(place, old),
    ]);
  }

  /** The right button and a pen's other end erase. @param {Point} from @param {Point} to @param {PointerEvent} event */
  #paint(from, to, { buttons }) {
    const label = this.tool === "pan" || buttons & (2 | 32) ? null : this.tool;
    const [{ width, height }, view, reach] = [this.#ink, this.#view, this.size / 2];
    const steps = Math.max(
      1,
      Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / view.scale / Math.max(0.5, reach / 3)),
    );
    for (let step = 1; step <= steps; step++) {
      const centreX = Math.floor((from.x + ((to.x - from.x) * step) / steps - view.x) / view.scale);
      const centreY = Math.floor((from.y + ((to.y - from.y) * step) / steps - view.y) / view.scale);
      /** @type {Touch[]} */ const touches = [];
      for (let y = Math.max(0, Math.ceil(centreY - reach)); y <= centreY + reach && y < height; y++) {
        for (let x = Math.max(0, Math.ceil(centreX - reach)); x <= centreX + reach && x < width; x++) {
          const [place, old] = [y * width + x, this.#marks.get(y * width + x) ?? null];
          if (old === label || Math.hypot(x - centreX, y - centreY) > reach) continue;
          if (!this.#stroke?.has(place)) this.#stroke?.set(place, old);
          touches.push([x, y, label]);
        }
      }
      this.apply(touches);
    }
  }

  #draw() {
    const [{ context }, { x, y, scale }] = [cleared(this.#canvas), this.#view];
    this.#canvas.style.cursor = this.tool === "pan" ? "grab" : "crosshair";
    if (!this.#image) return;
    context.translate(x, y);
    context.scale(scale, scale);
    context.imageSmoothingQuality = "high";
    context.drawImage(this.#image, 0, 0);
    if (this.overlay) context.drawImage(this.overlay.picture, ...this.overlay.frame);
    [context.imageSmoothingEnabled, context.globalAlpha] = [scale < 1, this.showsMarks ? 0.8 : 0.15];
    // A dark rim keeps a stroke apart from ground of its own colour.
    [context.shadowColor, context.shadowBlur] = ["#000", 4];
    context.drawImage(this.#ink, 0, 0);
    context.shadowBlur = 0;
    if (!this.#hover || this.tool === "pan") return;
    context.beginPath();
    context.arc((this.#hover.x - x) / scale, (this.#hover.y - y) / scale, this.size / 2, 0, 2 * Math.PI);
    [context.globalAlpha, context.strokeStyle, context.lineWidth] = [1, "#000", 3.5 / scale];
    context.stroke();
    [context.strokeStyle, context.lineWidth] = [this.tool === null ? "#fff" : this.#colourOf(this.tool), 1.5 / scale];
    context.stroke();
  }
}
