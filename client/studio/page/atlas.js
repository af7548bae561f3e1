// The t-SNE map of the images, and which of them to mark next.

import { byId, clamp, cleared, colourOf, eachFrame, make, typed } from "./dom.js";
import { className, classOf, collection, isMarked, library, thumbnailOf, tile } from "./library.js";
import { troubleBox } from "./link.js";

/** @typedef {{row: number, x: number, y: number, isHeldOut: boolean}} Spot On a unit square. */

const [THUMBNAIL, MARGIN, SUGGESTIONS] = [30, 20, 6];
/** How many other images a mistake counts for, in choosing what to mark. */
const MISTAKE_WEIGHT = 6;

const canvas = typed("atlas", HTMLCanvasElement);
/** @type {Spot[]} */ let spots = [];
/** @type {Spot | undefined} */ let hovered;
/** @type {Map<number, HTMLImageElement>} */ const pictures = new Map();
/** The thumbnails as last drawn. @type {Spot[]} */ let pictured = [];
let view = { x: 0, y: 0, scale: 1 };
/** @type {number[]} */ export let suggested = [];

/** @param {{places: [number, number][], of: string} | {trouble: import("./link.js").Trouble}} post */
export function setPlaces(post) {
  byId("atlas-status").replaceChildren(...("trouble" in post ? [troubleBox(post.trouble)] : []));
  if ("trouble" in post) return;
  const [xs, ys] = [unit(post.places.map(([x]) => x)), unit(post.places.map(([, y]) => y))];
  spots = collection.sample.map((row, at) => ({
    row,
    x: xs[at] ?? 0,
    y: ys[at] ?? 0,
    isHeldOut: !!collection.isHeldOut[at],
  }));
  view = { x: 0, y: 0, scale: 1 };
  byId("atlas-of").textContent = post.of === "pixels" ? "by pixels" : "by learned features";
  showAtlas();
}

/** @param {number[]} values */
function unit(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => (most > least ? (value - least) / (most - least) : 0.5));
}

export function showAtlas() {
  if (spots.length === 0) return;
  suggested = suggest();
  byId("suggested").replaceChildren(...suggested.map(tile));
  redraw();
}

/**
 * Greedy k-medoids on the map, class by class: each suggestion is the training image that most shortens the way
 * from its class's images, and above all its mistakes, to a marked one.
 */
function suggest() {
  const apart = (/** @type {Spot} */ one, /** @type {Spot} */ other) =>
    Math.sqrt((one.x - other.x) ** 2 + (one.y - other.y) ** 2);
  const classes = collection.classes.map((_, index) => {
    const own = spots.filter(({ row }) => classOf(row) === index);
    return { own, chosen: own.filter(({ row }) => isMarked(row)) };
  });
  classes.sort((one, other) => one.chosen.length - other.chosen.length);
  /** @type {number[]} */ const rows = [];
  for (let turn = 0; turn < SUGGESTIONS * classes.length && rows.length < SUGGESTIONS; turn++) {
    const { own, chosen } = classes[turn % classes.length] ?? { own: [], chosen: [] };
    const needs = own.map((spot) => {
      const way = Math.min(1, ...chosen.map((other) => apart(spot, other)));
      return { spot, way, weight: library.wrong.has(spot.row) ? MISTAKE_WEIGHT : 1 };
    });
    const gainOf = (/** @type {Spot} */ candidate) =>
      needs.reduce((sum, { spot, way, weight }) => sum + weight * Math.max(0, way - apart(spot, candidate)), 0);
    const candidates = own.filter((spot) => !spot.isHeldOut && !chosen.includes(spot));
    const [best] = candidates.map((spot) => ({ spot, gain: gainOf(spot) })).sort((one, other) => other.gain - one.gain);
    if (!best) continue;
    chosen.push(best.spot);
    rows.push(best.spot.row);
  }
  return rows;
}

let box = { width: 1, height: 1 };

/** @param {Spot} spot */
const placed = ({ x, y }) => ({
  x: view.x + view.scale * (MARGIN + x * (box.width - 2 * MARGIN)),
  y: view.y + view.scale * (MARGIN + y * (box.height - 2 * MARGIN)),
});

const redraw = eachFrame(() => {
  const { context, ...size } = cleared(canvas);
  box = size;
  for (const spot of spots) {
    const [{ x, y }, index] = [placed(spot), classOf(spot.row) ?? 0];
    context.fillStyle = colourOf(index);
    context.beginPath();
    // Shapes tell classes apart too.
    if (index % 2) context.rect(x - 2, y - 2, 4, 4);
    else context.arc(x, y, 2.3, 0, 2 * Math.PI);
    context.fill();
  }
  /** @type {{x: number, y: number}[]} */ const taken = [];
  // The golden ratio deals the rest evenly, whatever their order in the data set.
  const rank = (/** @type {Spot} */ { row }) =>
    row === library.current ? 0 : isMarked(row) ? 1 : 2 + ((row * 0.618034) % 1);
  pictured = spots
    .toSorted((one, other) => rank(one) - rank(other))
    .filter((spot) => {
      const { x, y } = placed(spot);
      const isFree = taken.every((other) => Math.hypot(other.x - x, other.y - y) > 1.7 * THUMBNAIL);
      const isShown = (isFree || rank(spot) < 2) && x > 0 && y > 0 && x < box.width && y < box.height;
      if (isShown) taken.push({ x, y });
      return isShown;
    });
  for (const spot of pictured.toReversed()) drawThumbnail(context, spot, THUMBNAIL);
  if (hovered) drawThumbnail(context, hovered, 2.4 * THUMBNAIL);
});

/** @param {CanvasRenderingContext2D} context @param {Spot} spot @param {number} side */
function drawThumbnail(context, spot, side) {
  const picture = pictures.get(spot.row) ?? make("img", { src: thumbnailOf(spot.row), onload: redraw });
  pictures.set(spot.row, picture);
  if (picture.naturalWidth === 0) return;
  const centre = placed(spot);
  const [x, y] = [
    clamp(centre.x - side / 2, 4, box.width - side - 4),
    clamp(centre.y - side / 2, 4, box.height - side - 4),
  ];
  const frame = (/** @type {string} */ colour, /** @type {number} */ width) => {
    context.fillStyle = colour;
    context.beginPath();
    context.roundRect(x - width, y - width, side + 2 * width, side + 2 * width, width + 1);
    context.fill();
  };
  if (spot.row === library.current) frame("#fff", 4.5);
  frame(colourOf(classOf(spot.row) ?? 0), 2);
  context.drawImage(picture, x, y, side, side);
  if (!isMarked(spot.row)) return;
  context.fillStyle = "#fff";
  context.fillRect(x + side - 12, y, 12, 12);
  [context.fillStyle, context.font] = ["#000", "bold 11px sans-serif"];
  context.fillText("✓", x + side - 11, y + 10);
}

/** @param {MouseEvent} event */
function spotAt({ offsetX, offsetY }) {
  const away = (/** @type {Spot} */ spot) => Math.hypot(placed(spot).x - offsetX, placed(spot).y - offsetY);
  const nearest = () => spots.filter((spot) => away(spot) < 12).sort((one, other) => away(one) - away(other))[0];
  return pictured.find((spot) => away(spot) < 0.6 * THUMBNAIL) ?? nearest();
}

/** @param {number} x @param {number} y @param {number} scale */
function look(x, y, scale) {
  view = { x: clamp(x, box.width * (1 - scale), 0), y: clamp(y, box.height * (1 - scale), 0), scale };
  redraw();
}

let dragged = 0;
canvas.onpointerdown = () => {
  dragged = 0;
};
canvas.onpointermove = (event) => {
  const [across, down] = event.buttons ? [event.movementX, event.movementY] : [0, 0];
  dragged += Math.hypot(across, down);
  hovered = event.buttons ? undefined : spotAt(event);
  canvas.title = hovered ? `${collection.ids[hovered.row]} (${className(classOf(hovered.row))})` : "";
  look(view.x + across, view.y + down, view.scale);
};
canvas.onpointerleave = () => {
  hovered = undefined;
  redraw();
};
canvas.onclick = (event) => {
  const spot = spotAt(event);
  if (spot && dragged < 5) library.open(spot.row);
};
canvas.onwheel = (event) => {
  event.preventDefault();
  const [by, { offsetX, offsetY }] = [clamp(view.scale * 2 ** (-event.deltaY / 300), 1, 16) / view.scale, event];
  look(offsetX + (view.x - offsetX) * by, offsetY + (view.y - offsetY) * by, view.scale * by);
};
new ResizeObserver(redraw).observe(canvas);
