// The studio on a folder of tiles: the tools, and how the parts of the page follow the saved work.

import { setPlaces, showAtlas, suggested } from "./atlas.js";
import { byId, colourOf, counted, make, press, shortcuts, swatch, typed, wireButtons } from "./dom.js";
import { Easel } from "./easel.js";
import { download, Errand } from "./errand.js";
import { perform } from "./history.js";
import { Insight } from "./insight.js";
import { className, classOf, collection, isMarked, library, matches, showList } from "./library.js";
import { ask, complain, follow, isSaved, save, sentence, troubleBox } from "./link.js";
import { showNetwork } from "./network.js";

/**
 * @typedef {import("./easel.js").Touch} Touch
 * @typedef {{marked: import("./library.js").Marked[], relabelled: [number, number][],
 *   network: import("./network.js").Network, command: string, folder: string}} Work
 */

/** Marker labels count from 1, so label 1 is the first class's. @param {number} label */
const labelColour = (label) => colourOf(label - 1);

const easel = new Easel(typed("easel", HTMLCanvasElement), labelColour, (after, before) => {
  const row = library.current;
  perform({ redo: () => touch(row, after), undo: () => touch(row, before) });
});
const insight = new Insight(easel, relabel);
const exporting = new Errand("export", ({ rows = 0 }, isStale) => [
  make(
    "p",
    { className: isStale ? "warning" : "success" },
    isStale ? "You have made changes since this export." : `Trained on ${counted(rows, "image")} and saved.`,
  ),
  download("model", "model.safetensors"),
]);
const [size, classChoice] = [typed("size", HTMLInputElement), typed("class", HTMLSelectElement)];

/** @type {Work | null} */ let work = null;
/** The revision of the marks on the canvas, or nothing while an image loads. @type {number | null} */ let shown = null;
/** Counts what makes an answer about the canvas out of date. */ let turn = 0;

/** @param {number} row @param {Touch[]} touches */
function touch(row, touches) {
  save(`marks/${row}`, touches);
  if (row !== library.current || shown === null) return void open(row);
  turn++;
  // Whether it is saved or refused, the canvas is then checked against the file.
  shown = -1;
  easel.apply(touches);
  byId("prompt").hidden = true;
}

/** @param {number} row @param {number} index */
function relabel(row, index) {
  const before = classOf(row);
  perform({ redo: () => save(`class/${row}`, index), undo: () => save(`class/${row}`, before) });
}

/** @param {number} row */
async function open(row) {
  const [own, image] = [++turn, make("img", { src: `api/image/${row}/0` })];
  [library.current, shown] = [row, null];
  history.replaceState(null, "", `#${row}`);
  easel.show(null, []);
  showLibrary();
  try {
    // Asking again tells why an image failed.
    const [marks] = await Promise.all([ask(`marks/${row}`), image.decode().catch(() => ask(`image/${row}/0`))]);
    if (own !== turn) return;
    shown = -1;
    easel.show(image, marks);
    byId("easel").dataset.row = String(row);
    if (!isMarked(row) && easel.tool !== "pan") choose((classOf(row) ?? 0) + 1);
    await Promise.all([insight.activate(), syncMarks()]);
  } catch (error) {
    complain(error);
  }
}

/** Brings the canvas up to the file, which another tab may have changed. */
async function syncMarks() {
  const [own, revision] = [turn, library.marked.get(library.current)?.revision ?? 0];
  if (shown === null || shown === revision || !isSaved()) return;
  const marks = await ask(`marks/${library.current}`);
  if (own !== turn || easel.isDrawing) return;
  shown = revision;
  easel.replace(marks);
}

function showLibrary() {
  const [row, index] = [library.current, classOf(library.current)];
  byId("image-name").textContent = collection.ids[row] ?? "";
  [classChoice.selectedIndex, classChoice.disabled] = [index ?? -1, index === undefined];
  byId("relabelled").textContent = library.relabelled.has(row) ? `was ${className(collection.classOf[row])}` : "";
  byId("prompt").hidden = row < 0 || [...library.marked.keys()].some(isMarked);
  showList();
  showAtlas();
  insight.showMistakes();
}

/** The classes' labels, and any others that the files have. */
function brushes() {
  const used = [...library.marked.values()].flatMap(({ labels }) => labels);
  return [...new Set([...collection.classes.map((_, index) => index + 1), ...used])];
}

/** @param {Easel["tool"] | undefined} tool */
function choose(tool) {
  easel.tool = tool === undefined ? easel.tool : tool;
  const buttons = brushes().map((label, at) => {
    const name = collection.classes[label - 1] ?? `label ${label}`;
    const key = at < 9 ? [make("kbd", {}, String(at + 1))] : [];
    const button = make(
      "button",
      { title: name, onclick: () => choose(label) },
      swatch(labelColour(label)),
      make("span", {}, name),
      ...key,
    );
    press(button, easel.tool === label);
    return button;
  });
  byId("brushes").replaceChildren(...buttons);
  press(byId("eraser"), easel.tool === null);
  press(byId("pan"), easel.tool === "pan");
  easel.redraw();
}

/** @param {number} steps */
function resize(steps) {
  size.stepUp(steps);
  easel.size = size.valueAsNumber;
  byId("size-value").textContent = `${size.value} px`;
  easel.redraw();
}

function showWork() {
  // A post may be older than the edits that are on their way.
  if (!work || !isSaved()) return;
  library.marked = new Map(work.marked.map((marked) => [marked.row, marked]));
  library.relabelled = new Map(work.relabelled);
  [byId("command").textContent, byId("folder").textContent] = [work.command, work.folder];
  exporting.update({ isPossible: [...library.marked.keys()].some(isMarked) });
  showNetwork(work.network);
  choose(undefined);
  if (library.current < 0) {
    const wanted = Number.parseInt(location.hash.slice(1), 10);
    void open(wanted in collection.ids ? wanted : ([...library.marked.keys()].find(isMarked) ?? 0));
  } else {
    showLibrary();
    syncMarks().catch(complain);
  }
}

/** @param {{state: string, text?: string, trouble?: import("./link.js").Trouble}} status */
function showLearning({ state, text, trouble }) {
  document.body.dataset.learning = state;
  byId("learning").textContent = state === "running" ? sentence(text || "learning") : "";
  const again = make("button", { onclick: () => ask("learn", false).catch(complain) }, "Try again");
  byId("learning-trouble").replaceChildren(...(trouble ? [troubleBox(trouble), again] : []));
}

/** @param {number} by */
function step(by) {
  const rows = matches();
  const next = rows.at((rows.indexOf(library.current) + by) % rows.length);
  if (next !== undefined) void open(next);
}

/** Each is the id of a button, with its key. @type {[string, string, () => void][]} */
const ACTIONS = [
  ["eraser", "e", () => choose(null)],
  ["pan", "h", () => choose("pan")],
  ["zoom-in", "+", () => easel.zoom(1.4)],
  ["zoom-out", "-", () => easel.zoom(1 / 1.4)],
  ["fit", "0", () => easel.fit()],
  ["previous", "arrowleft", () => step(-1)],
  ["next", "arrowright", () => step(1)],
  [
    "show-marks",
    "m",
    () => {
      easel.showsMarks = !easel.showsMarks;
      press(byId("show-marks"), easel.showsMarks);
      easel.redraw();
    },
  ],
];
for (const [id, , action] of ACTIONS) byId(id).onclick = action;
shortcuts({
  ...Object.fromEntries(ACTIONS.map(([, key, action]) => [key, action])),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((key) => [key, () => choose(brushes()[key - 1])])),
  "=": () => easel.zoom(1.4),
  "[": () => resize(-1),
  "]": () => resize(1),
  n: () => void open(suggested.find((row) => row !== library.current) ?? library.current),
  "?": () => byId("help-button").click(),
});
size.oninput = () => resize(0);
classChoice.append(...collection.classes.map((name) => make("option", {}, name)));
classChoice.onchange = () => {
  relabel(library.current, classChoice.selectedIndex);
  classChoice.blur();
};
byId("remap").onclick = () => ask("learn", true).catch(complain);
library.open = open;
wireButtons();

const [images, sampled] = [collection.classOf.length, collection.sample.length];
document.title = `${collection.name} · Arbora studio`;
byId("subject").textContent = collection.name;
byId("summary").textContent =
  `${counted(images, "image")}, ${collection.classes.length} classes${sampled < images ? `; live on a sample of ${sampled}` : ""}`;
byId("legend").append(...collection.classes.map((name, index) => make("span", {}, swatch(colourOf(index)), name)));

await follow(
  {
    work: (/** @type {Work} */ post) => {
      work = post;
      showWork();
    },
    atlas: setPlaces,
    review: (/** @type {import("./insight.js").Review | null} */ review) => {
      insight.show(review);
      showAtlas();
    },
    learning: showLearning,
    edits: (/** @type {number} */ edits) => exporting.update({ edits }),
    export: (/** @type {import("./errand.js").Status} */ status) => exporting.update({ status }),
  },
  showWork,
);
