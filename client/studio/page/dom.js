// Small helpers for the document. Text only ever enters it as text nodes.

/** Okabe and Ito's palette, which stays apart for colour-blind eyes. Those that show best on foliage come first. */
const PALETTE = ["#56b4e9", "#e69f00", "#cc79a7", "#f0e442", "#009e73", "#d55e00", "#0072b2", "#ffffff"];

/** @param {number} index */
export const colourOf = (index) => PALETTE.at(index % PALETTE.length) ?? "#ffffff";

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function typed(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id */
export const byId = (id) => typed(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const dot = make("i", { className: "swatch" });
  dot.style.background = colour;
  return dot;
}

/** @param {Element} button @param {boolean} isPressed */
export const press = (button, isPressed) => button.setAttribute("aria-pressed", String(isPressed));

/** @param {HTMLCanvasElement} canvas */
export function pen(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw");
  return context;
}

/** Sizes a canvas to its box, and gives a cleared context in CSS pixels. @param {HTMLCanvasElement} canvas */
export function cleared(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = pen(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

/** However often it is asked, it draws once a frame. @param {() => void} draw */
export function eachFrame(draw) {
  let frame = 0;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
}

/** @param {Record<string, () => void>} actions By key in lower case, such as `e`, `ctrl+z` or `ctrl+shift+z`. */
export function shortcuts(actions) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input:not([type=range]), select");
    const control = event.ctrlKey || event.metaKey ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
    const action = actions[control + event.key.toLowerCase()];
    if (!action || isTyping || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action();
  });
}

/** Makes a `data-opens` button open that dialog, and a `data-copies` button copy that element's text. */
export function wireButtons() {
  for (const button of document.querySelectorAll("button")) {
    const { opens, copies } = button.dataset;
    if (opens) button.addEventListener("click", () => typed(opens, HTMLDialogElement).showModal());
    if (!copies) continue;
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(byId(copies).textContent);
      button.textContent = "Copied";
      setTimeout(() => button.replaceChildren("Copy"), 1500);
    });
  }
  for (const button of document.querySelectorAll("dialog .close")) {
    button.addEventListener("click", () => button.closest("dialog")?.close());
  }
}
