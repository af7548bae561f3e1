// The map: the raster's tiles, and the shapes and detections over them. Places are in the raster's pixels.

import { colourOf } from "./dom.js";

/**
 * @typedef {[x: number, y: number]} Place
 * @typedef {{kind: "tree" | "area" | "rejection" | "stroke", class: string | null, paths: Place[][]}} Shape In tenths of a pixel.
 * @typedef {{at: Place, class: string, score: number}} Detection
 * @typedef {{name: string, width: number, height: number, pixelMetres: number, usualCrown: number, levels: number,
 *   firstLevel: number, mostViewPixels: number}} Raster
 */

export const BACKGROUND = "background";
const [FOUND, REJECTED] = ["#f0e442", "#ff7a3d"];

/** @param {Place} place */
const toMap = ([x, y]) => L.latLng(-y, x);
/** @param {L.LatLng} place @returns {Place} */
export const toPixels = ({ lat, lng }) => [lng, -lat];
/** @param {Shape} shape */
export const keyOf = (shape) => JSON.stringify([shape.kind, shape.class, shape.paths]);
/** @param {Shape} shape @returns {Place[][]} */
export const pathsOf = ({ paths }) => paths.map((path) => path.map(([x, y]) => [x / 10, y / 10]));

/** @param {Shape["kind"]} kind @param {string | null} name @param {Place[]} path @returns {Shape} */
export const shapeOf = (kind, name, path) => ({
  kind,
  class: name,
  paths: [path.map(([x, y]) => [Math.round(10 * x), Math.round(10 * y)])],
});

/** @param {Shape} shape @returns {Place} */
export function centreOf(shape) {
  const { x, y } = L.bounds((pathsOf(shape)[0] ?? []).map((place) => L.point(place))).getCenter();
  return [x, y];
}

export class Overlay {
  /** @type {Map<string, L.Layer>} */ #drawn = new Map();
  #detections = L.layerGroup();
  #sketch = L.polyline([], { color: "#fff", weight: 2, dashArray: "6 6", interactive: false });
  #raster;

  /** @param {Raster} raster @param {(error: Error) => void} onTrouble */
  constructor(raster, onTrouble) {
    this.#raster = raster;
    const [bounds, minZoom, maxZoom] = [
      L.latLngBounds(toMap([0, 0]), toMap([raster.width, raster.height])),
      -raster.levels,
      4,
    ];
    this.map = L.map("map", {
      crs: L.CRS.Simple,
      minZoom,
      maxZoom,
      zoomSnap: 0.25,
      wheelPxPerZoomLevel: 120,
      maxBounds: bounds.pad(0.5),
      renderer: L.canvas({ padding: 0.3 }),
      doubleClickZoom: false,
    });
    // Leaflet's zooms are 0 and below here, and the server's levels are their negatives.
    const tiles = L.tileLayer("api/tile/{z}/{x}/{y}", {
      bounds,
      minZoom,
      maxZoom,
      maxNativeZoom: 0,
      updateWhenZooming: false,
    });
    tiles.getTileUrl = ({ x, y, z }) => `api/tile/${-z}/${x}/${y}`;
    tiles.on("loading load", ({ type }) => document.body.classList.toggle("loading", type === "loading"));
    tiles.on("tileerror", () => onTrouble(new Error("a part of the raster could not be read")));
    const [x = 0, y = 0, zoom = Number.NaN] = location.hash.slice(1).split(",").map(Number);
    if (Number.isFinite(x + y + zoom)) this.map.setView(toMap([x, y]), zoom);
    else this.map.setView(bounds.getCenter(), Math.max(this.map.getBoundsZoom(bounds), -raster.firstLevel));
    for (const layer of [tiles, this.#detections, this.#sketch]) layer.addTo(this.map);
    L.control.scale({ imperial: false }).addTo(Object.assign(this.map, { distance: this.#metres.bind(this) }));
    this.map.on("moveend", () => {
      history.replaceState(null, "", `#${[...toPixels(this.map.getCenter()).map(Math.round), this.map.getZoom()]}`);
    });
  }

  /** @param {L.LatLng} one @param {L.LatLng} other */
  #metres(one, other) {
    return L.CRS.Simple.distance(one, other) * this.#raster.pixelMetres;
  }

  /** How many of the raster's pixels one of the screen's spans. */
  get grain() {
    return 2 ** -this.map.getZoom();
  }

  /** The part of the raster in view, as left, top, width and height. @param {number} margin */
  window(margin) {
    const [bounds, { width, height }] = [this.map.getBounds(), this.#raster];
    const [[left, top], [right, bottom]] = [toPixels(bounds.getNorthWest()), toPixels(bounds.getSouthEast())];
    const [x, y] = [Math.max(0, Math.floor(left - margin)), Math.max(0, Math.floor(top - margin))];
    return {
      x,
      y,
      width: Math.min(width, Math.ceil(right + margin)) - x,
      height: Math.min(height, Math.ceil(bottom + margin)) - y,
    };
  }

  /** @param {Place} place */
  shows(place) {
    return this.map.getBounds().contains(toMap(place));
  }

  /** @param {Map<string, Shape>} shapes By their keys. @param {string[]} classes */
  showShapes(shapes, classes) {
    for (const [key, layer] of this.#drawn) {
      if (!shapes.has(key) && this.#drawn.delete(key)) layer.remove();
    }
    for (const [key, shape] of shapes) {
      if (this.#drawn.has(key)) continue;
      const colour = shape.class === BACKGROUND ? "#fff" : colourOf(Math.max(0, classes.indexOf(shape.class ?? "")));
      this.#drawn.set(key, layerOf(shape, colour).addTo(this.map));
    }
  }

  /** @param {Detection[]} open @param {Detection[]} labelled @param {number} crown In pixels. */
  showDetections(open, labelled, crown) {
    this.#detections.clearLayers();
    const ring = (/** @type {Detection} */ { at }, /** @type {L.PathOptions} */ style) =>
      L.circle(toMap(at), { radius: crown / 2, fill: false, interactive: false, ...style }).addTo(this.#detections);
    for (const tree of labelled) ring(tree, { color: "#fff", weight: 1, opacity: 0.7 });
    for (const tree of open) ring(tree, { color: "#000", weight: 4.5, opacity: 0.5 });
    for (const tree of open) ring(tree, { color: FOUND, weight: 2.5 });
  }

  /** @param {Place[]} path */
  sketch(path) {
    this.#sketch.setLatLngs(path.map(toMap));
  }
}

/** @param {Shape} shape @param {string} colour */
function layerOf(shape, colour) {
  const [paths, centre, interactive] = [pathsOf(shape).map((path) => path.map(toMap)), toMap(centreOf(shape)), false];
  switch (shape.kind) {
    case "tree":
      return L.circleMarker(centre, {
        radius: 5.5,
        color: "#000",
        weight: 1.5,
        fillColor: colour,
        fillOpacity: 1,
        interactive,
      });
    case "area":
      return L.polygon(paths, { color: "#fff", weight: 2.5, fillOpacity: 0.07, interactive });
    case "stroke":
      return L.polyline(paths, { color: colour, weight: 4, interactive });
    case "rejection": {
      const box = L.latLngBounds(paths.flat());
      const cross = [
        [box.getNorthWest(), box.getSouthEast()],
        [box.getNorthEast(), box.getSouthWest()],
      ];
      return L.polyline(cross, { color: REJECTED, weight: 3, interactive });
    }
  }
}
