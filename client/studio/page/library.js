// The images: their names, classes and marks, and the list in which to find one.

import { byId, colourOf, counted, make, press, typed } from "./dom.js";
import { ask } from "./link.js";

/**
 * @typedef {{row: number, labels: number[], revision: number}} Marked
 * @typedef {{name: string, ids: string[], classes: string[], classOf: number[], sample: number[], isHeldOut: boolean[]}} Collection
 */

const THUMBNAIL_SIDE = 128;
const LISTED_AT_ONCE = 36;

export const collection = /** @type {Collection} */ (await ask("collection"));

export const library = {
  /** The image on the canvas. */ current: -1,
  /** @type {Map<number, Marked>} */ marked: new Map(),
  /** @type {Map<number, number>} */ relabelled: new Map(),
  /** The held-out rows that the model gets wrong. @type {Set<number>} */ wrong: new Set(),
  /** @type {(row: number) => void} */ open: () => {},
};

/** A marked image from outside the data set has none. @param {number} row */
export const classOf = (row) => library.relabelled.get(row) ?? collection.classOf[row];
/** @param {number | undefined} index */
export const className = (index) => collection.classes[index ?? -1] ?? "no class";
/** @param {number} row */
export const isMarked = (row) => Boolean(library.marked.get(row)?.labels.length);
/** @param {number} row */
export const thumbnailOf = (row) => `api/image/${row}/${THUMBNAIL_SIDE}`;

/** @param {number} row */
export function tile(row) {
  const [index, name] = [classOf(row), collection.ids[row] ?? ""];
  const picture = make("img", { src: thumbnailOf(row), alt: name, loading: "lazy", draggable: false });
  const title = `${name} (${className(index)}${isMarked(row) ? ", marked" : ""})`;
  const button = make("button", { className: "tile", title, onclick: () => library.open(row) }, picture);
  button.style.setProperty("--class", index === undefined ? "gray" : colourOf(index));
  button.classList.toggle("marked", isMarked(row));
  press(button, row === library.current);
  return button;
}

const search = typed("search", HTMLInputElement);
let [showsAll, listed] = [true, LISTED_AT_ONCE];

/** The rows that the list is about, shown yet or not. */
export function matches() {
  const wanted = search.value.trim().toLowerCase();
  const rows = showsAll ? [...collection.ids.keys()] : [...library.marked.keys()].filter(isMarked);
  return rows.filter((row) => !wanted || collection.ids[row]?.toLowerCase().includes(wanted));
}

export function showList() {
  const rows = matches();
  const onclick = () => {
    listed += 2 * LISTED_AT_ONCE;
    showList();
  };
  const more = make("button", { className: "wide", onclick }, `Show more of ${counted(rows.length, "image")}`);
  const none = make(
    "p",
    { className: "hint wide" },
    search.value ? "No name has that in it." : "Nothing is marked yet.",
  );
  const last = rows.length > listed ? [more] : rows.length === 0 ? [none] : [];
  byId("list").replaceChildren(...rows.slice(0, listed).map(tile), ...last);
  byId("marked-count").textContent = String([...library.marked.keys()].filter(isMarked).length);
  press(byId("list-all"), showsAll);
  press(byId("list-marked"), !showsAll);
}

/** @param {boolean} all */
function list(all) {
  [showsAll, listed] = [all, LISTED_AT_ONCE];
  showList();
}

search.oninput = () => list(showsAll);
byId("list-all").onclick = () => list(true);
byId("list-marked").onclick = () => list(false);
