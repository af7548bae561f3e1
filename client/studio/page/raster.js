// The studio on a raster: the tools, the review of detections, and the steps from clicks to a map.

import { byId, colourOf, counted, make, press, shortcuts, swatch, typed, wireButtons } from "./dom.js";
import { download, Errand } from "./errand.js";
import { perform } from "./history.js";
import { ask, complain, follow, isSaved, save, sentence } from "./link.js";
import { BACKGROUND, centreOf, keyOf, Overlay, pathsOf, shapeOf, toPixels } from "./overlay.js";

/**
 * @typedef {import("./overlay.js").Place} Place
 * @typedef {import("./overlay.js").Shape} Shape
 * @typedef {import("./overlay.js").Detection} Detection
 * @typedef {{shapes: Shape[], settings: {crown: number | null, quick: boolean}, command: string, folder: string}} Work
 */

const LEAST_TREES = 20;
/** How near a click must be, in the screen's pixels. */
const REACH = 10;
const TOOLS = {
  tree: "Click the middle of each crown, or a yellow ring to accept it. Right-click removes or rejects.",
  erase: "Click a yellow ring to reject it, or a label, stroke or outline to remove it.",
  area: "Click the corners of an area in which you label every tree. Enter, or the first corner, closes it.",
  stroke: "Drag over a crown. Filters are learned from what the strokes cover.",
  ground: "Drag over anything that is not your tree.",
};

const raster = /** @type {import("./overlay.js").Raster} */ (await ask("raster"));
const overlay = new Overlay(raster, complain);
const [nameInput, crownInput] = [typed("class", HTMLInputElement), typed("crown", HTMLInputElement)];
const effort = typed("effort", HTMLSelectElement);
const training = new Errand("training", ({ precision = 0, recall = 0, notes = [] }, isStale) => [
  make(
    "p",
    { className: isStale ? "warning" : "hint" },
    isStale
      ? "Train again to learn from your changes."
      : `Precision ${precision.toFixed(2)}, recall ${recall.toFixed(2)}.`,
  ),
  ...(notes.length > 0
    ? [
        make(
          "details",
          {},
          make("summary", {}, counted(notes.length, "note")),
          ...notes.map((note) => make("p", { className: "hint" }, sentence(note))),
        ),
      ]
    : []),
]);
const mapping = new Errand("mapping", ({ trees = 0 }) => [
  make("p", { className: "success" }, `${counted(trees, "tree")} on the whole raster.`),
  download("trees", "trees.geojson"),
]);

/** @type {Work | null} */ let work = null;
/** @type {Map<string, Shape>} */ let shapes = new Map();
/** In the order of their colours. @type {string[]} */ const classes = [];
/** @type {{f1: number, crown: number, command: string} | null} */ let detector = null;
/** @type {Detection[]} */ let detections = [];
/** Those that are neither labelled nor rejected. @type {Detection[]} */ let undecided = [];
/** @type {keyof typeof TOOLS} */ let tool = "tree";
/** The outline or stroke in progress. @type {Place[]} */ let sketch = [];
/** What began the stroke in progress. @type {PointerEvent | null} */ let stroker = null;
let search = new AbortController();

const crown = () => (detector?.crown ?? work?.settings.crown ?? raster.usualCrown) / raster.pixelMetres;
const className = () => nameInput.value.replaceAll(",", " ").trim() || "tree";
const all = (/** @type {Shape["kind"]} */ kind) => [...shapes.values()].filter((shape) => shape.kind === kind);
const apart = (/** @type {Place} */ [x, y], /** @type {Place} */ [u, v]) => Math.hypot(x - u, y - v);

/** @param {Shape[]} add @param {Shape[]} remove */
function edit(add, remove = []) {
  const apply = (/** @type {Shape[]} */ add, /** @type {Shape[]} */ remove) => {
    for (const shape of remove) shapes.delete(keyOf(shape));
    for (const shape of add) shapes.set(keyOf(shape), shape);
    save("shapes", { add, remove });
    showShapes();
  };
  perform({ redo: () => apply(add, remove), undo: () => apply(remove, add) });
}

/** @param {Detection[]} found */
const accept = (found) => edit(found.map((tree) => shapeOf("tree", tree.class, [tree.at])));

/** The middle of the crown becomes labelled ground without a tree. @param {Detection} found */
function reject({ at: [x, y] }) {
  const reach = crown() / 4;
  const corners = [
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
    [-1, -1],
  ];
  edit([
    shapeOf(
      "rejection",
      null,
      corners.map(([across = 0, down = 0]) => [x + across * reach, y + down * reach]),
    ),
  ]);
}

/** @param {Place} place */
function detectionAt(place) {
  const near = undecided.filter(({ at }) => apart(at, place) <= Math.max(crown() / 2, REACH * overlay.grain));
  return near.sort((one, other) => apart(one.at, place) - apart(other.at, place))[0];
}

/** @param {Place} place @param {Shape[]} among */
function shapeAt(place, among) {
  const away = (/** @type {Shape} */ shape) => {
    if (shape.kind === "tree") return apart(centreOf(shape), place);
    if (shape.kind === "rejection") return apart(centreOf(shape), place) - crown() / 4;
    const toSides = (/** @type {Place[]} */ path) =>
      path.map((corner, at) =>
        L.LineUtil.pointToSegmentDistance(L.point(place), L.point(corner), L.point(path[at + 1] ?? corner)),
      );
    return Math.min(...pathsOf(shape).flatMap(toSides));
  };
  return among.filter((shape) => away(shape) <= REACH * overlay.grain).sort((one, other) => away(one) - away(other))[0];
}

/** @param {Place} place */
function erase(place) {
  const [shape, found] = [shapeAt(place, [...shapes.values()]), detectionAt(place)];
  if (shape) edit([], [shape]);
  else if (found) reject(found);
}

/** @param {Place} place */
function click(place) {
  const [[x, y], found, [first]] = [place, detectionAt(place), sketch];
  if (tool === "erase") {
    erase(place);
  } else if (tool === "area") {
    if (first && sketch.length > 2 && apart(first, place) <= REACH * overlay.grain) closeOutline();
    else setSketch([...sketch, place]);
  } else if (tool === "tree" && x >= 0 && y >= 0 && x < raster.width && y < raster.height) {
    if (found) accept([found]);
    else if (!shapeAt(place, all("tree"))) edit([shapeOf("tree", className(), [place])]);
  }
}

function closeOutline() {
  if (tool !== "area" || sketch.length < 3) return;
  edit([shapeOf("area", null, [...sketch, ...sketch.slice(0, 1)])]);
  choose("tree");
}

/** @param {Place[]} path */
function setSketch(path) {
  sketch = path;
  overlay.sketch(path);
}

const isStroking = () => tool === "stroke" || tool === "ground";

/** @param {keyof typeof TOOLS} chosen */
function choose(chosen) {
  tool = chosen;
  setSketch([]);
  for (const name of Object.keys(TOOLS)) press(byId(`tool-${name}`), name === tool);
  byId("prompt").textContent = TOOLS[tool];
  overlay.map.dragging[isStroking() ? "disable" : "enable"]();
}

function showShapes() {
  const [trees, areas, strokes, rejections] = [all("tree"), all("area"), all("stroke"), all("rejection")];
  const names = trees.map((tree) => tree.class ?? "tree");
  classes.push(...new Set(names.filter((name) => !classes.includes(name))));
  overlay.showShapes(shapes, classes);
  const chips = classes.map((name, index) => {
    const count = make("b", {}, String(names.filter((own) => own === name).length));
    const onclick = () => Object.assign(nameInput, { value: name });
    return make(
      "button",
      { className: "small", title: `Label more as ${name}`, onclick },
      swatch(colourOf(index)),
      name,
      count,
    );
  });
  byId("classes").replaceChildren(...chips);
  const lacking = LEAST_TREES - trees.length;
  byId("tree-count").textContent =
    lacking > 0 ? `${trees.length} of at least ${LEAST_TREES}` : counted(trees.length, "tree");
  byId("area-count").textContent =
    counted(areas.length, "area") + (strokes.length > 0 ? `, ${counted(strokes.length, "stroke")}` : "");
  byId("step-trees").classList.toggle("done", lacking <= 0);
  byId("step-area").classList.toggle("done", areas.length > 0);
  byId("needs-area").hidden = areas.length > 0 || rejections.length === 0;
  training.update({ isPossible: lacking <= 0 });
  showDetections();
}

function showDetections() {
  const near = (/** @type {Shape["kind"]} */ kind) => {
    const [{ x, y, width, height }, reach] = [overlay.window(2 * crown()), crown() / 2];
    const centres = all(kind)
      .map(centreOf)
      .filter(([u, v]) => u >= x && v >= y && u <= x + width && v <= y + height);
    return (/** @type {Detection} */ { at }) => centres.some((centre) => apart(centre, at) < reach);
  };
  const [isLabelled, isRejected] = [near("tree"), near("rejection")];
  undecided = detections.filter((tree) => !isLabelled(tree) && !isRejected(tree));
  overlay.showDetections(undecided, detections.filter(isLabelled), crown());
  const open = undecided.filter(({ at }) => overlay.shows(at));
  Object.assign(byId("accept"), { disabled: open.length === 0, onclick: () => accept(open) });
  byId("accept").textContent = open.length > 0 ? `Accept ${open.length} in view` : "Accept all in view";
}

async function detect() {
  search.abort();
  search = new AbortController();
  if (!detector) return;
  // With a margin, since a window is mapped as if the raster ended there.
  const [{ signal }, { x, y, width, height }, status] = [search, overlay.window(crown()), byId("found")];
  const isSearchable = width > 0 && height > 0 && width * height <= raster.mostViewPixels;
  [status.textContent, status.dataset.state] = ["Looking…", "running"];
  try {
    detections = isSearchable ? await ask(`detections/${x}/${y}/${width}/${height}`, undefined, signal) : [];
  } catch (error) {
    if (signal.aborted) return;
    detections = [];
    complain(error);
  }
  const count = detections.filter(({ at }) => overlay.shows(at)).length;
  [status.textContent, status.dataset.state] = [
    isSearchable ? `${count.toLocaleString("en")} in view` : "Zoom in to see them",
    "done",
  ];
  showDetections();
}

function showWork() {
  // A post may be older than the edits that are on their way.
  if (!work || !isSaved()) return;
  shapes = new Map(work.shapes.map((shape) => [keyOf(shape), shape]));
  if (document.activeElement !== crownInput) crownInput.value = String(work.settings.crown ?? "");
  effort.value = work.settings.quick ? "quick" : "full";
  [byId("command").textContent, byId("folder").textContent] = [work.command, work.folder];
  showShapes();
  nameInput.value ||= classes[0] ?? "tree";
}

const surface = byId("map");
overlay.map.on("click", ({ latlng }) => click(toPixels(latlng)));
overlay.map.on("contextmenu", ({ latlng }) => erase(toPixels(latlng)));
overlay.map.on(
  "mousemove",
  ({ latlng }) => tool === "area" && sketch.length > 0 && overlay.sketch([...sketch, toPixels(latlng)]),
);
overlay.map.on("moveend", detect);
// A pen and the hand that rests beside it are no pinch.
for (const type of /** @type {const} */ (["pointerdown", "pointerup", "pointercancel"])) {
  const way = type === "pointerdown" ? "disable" : "enable";
  addEventListener(type, (event) => event.pointerType === "pen" && overlay.map.touchZoom[way](), { capture: true });
}
surface.onpointerdown = (event) => {
  const isOnControl = event.target instanceof Element && event.target.closest(".leaflet-control");
  const isPalm = event.pointerType === "touch" && stroker !== null && stroker.pointerType !== "touch";
  if (!isStroking() || isOnControl || isPalm) return;
  surface.setPointerCapture(event.pointerId);
  // A second finger zooms.
  stroker = event.isPrimary && event.button === 0 ? event : null;
  setSketch(stroker ? [toPixels(overlay.map.mouseEventToLatLng(event))] : []);
};
surface.onpointermove = (event) => {
  if (event.pointerId !== stroker?.pointerId) return;
  const [last, place] = [sketch.at(-1), toPixels(overlay.map.mouseEventToLatLng(event))];
  if (isStroking() && last && apart(last, place) > 3 * overlay.grain) setSketch([...sketch, place]);
};
surface.onpointerup = surface.onpointercancel = (event) => {
  if (event.pointerId !== stroker?.pointerId) return;
  stroker = null;
  if (!isStroking()) return;
  const isStroke = sketch.length > 1 && !(event.type === "pointercancel" && event.pointerType === "touch");
  if (isStroke) edit([shapeOf("stroke", tool === "ground" ? BACKGROUND : className(), sketch)]);
  setSketch([]);
};
crownInput.onchange = effort.onchange = () => {
  const settings = { crown: crownInput.value ? crownInput.valueAsNumber : null, quick: effort.value === "quick" };
  if (crownInput.reportValidity()) save("settings", settings);
};
for (const [at, name] of /** @type {(keyof typeof TOOLS)[]} */ (Object.keys(TOOLS)).entries()) {
  byId(`tool-${name}`).onclick = () => choose(name);
  shortcuts({ [at + 1]: () => choose(name) });
}
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || tool !== "area" || sketch.length < 3) return;
  event.preventDefault();
  closeOutline();
});
shortcuts({ escape: () => setSketch([]), "?": () => byId("help-button").click() });
wireButtons();
choose("tree");

document.title = `${raster.name} · Arbora studio`;
crownInput.placeholder = String(raster.usualCrown);
byId("subject").textContent = raster.name;
byId("summary").textContent =
  `${raster.width.toLocaleString("en")} × ${raster.height.toLocaleString("en")} pixels of ${(100 * raster.pixelMetres).toFixed(1)} cm`;

await follow(
  {
    raster: (/** @type {Work} */ post) => {
      work = post;
      showWork();
    },
    detector: (/** @type {NonNullable<typeof detector>} */ post) => {
      detector = post;
      document.body.classList.remove("untrained");
      byId("step-train").classList.add("done");
      [byId("score").textContent, byId("map-command").textContent] = [post.f1.toFixed(3), post.command];
      byId("training").textContent = "Train again";
      mapping.update({ isPossible: true });
      void detect();
    },
    edits: (/** @type {number} */ edits) => training.update({ edits }),
    training: (/** @type {import("./errand.js").Status} */ status) => training.update({ status }),
    mapping: (/** @type {import("./errand.js").Status} */ status) => {
      mapping.update({ status });
      byId("step-map").classList.toggle("done", status.state === "done");
    },
  },
  showWork,
);
