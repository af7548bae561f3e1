// The form for the network's layers and head.

import { byId, make, typed } from "./dom.js";
import { save } from "./link.js";

/**
 * @typedef {{filters: number, kernel: number, pool: number, pool_stride: number}} Layer And fields that pass through.
 * @typedef {{layers: Layer[], head: string}} Network
 */

/** @type {[keyof Layer, string, number][]} */
const FIELDS = [
  ["filters", "filters", 2048],
  ["kernel", "kernel", 31],
  ["pool", "pool", 64],
  ["pool_stride", "stride", 64],
];
const NEW_LAYER = { filters: 32, kernel: 3, pool: 2, pool_stride: 2 };

const head = typed("head", HTMLSelectElement);
/** @type {Network} */ let network = { layers: [], head: "svm" };

/** @param {Partial<Network>} changed */
function change(changed) {
  network = { ...network, ...changed };
  save("network", network);
}

/** @param {Network} saved */
export function showNetwork(saved) {
  // Rebuilding the form would take the cursor from it.
  if (JSON.stringify(saved) === JSON.stringify(network) && byId("layers").children.length === saved.layers.length)
    return;
  network = saved;
  head.value = saved.head;
  byId("layers").replaceChildren(...saved.layers.map(row));
}

/** @param {Layer} layer @param {number} index */
function row(layer, index) {
  const cells = FIELDS.map(([field, name, most]) => {
    const [value, ariaLabel] = [String(layer[field]), `Layer ${index + 1} ${name}`];
    const input = make("input", { type: "number", min: "1", max: String(most), required: true, value, ariaLabel });
    input.onchange = () => {
      const layers = network.layers.map((own, at) => (at === index ? { ...own, [field]: input.valueAsNumber } : own));
      if (input.reportValidity()) change({ layers });
    };
    return make("td", {}, input);
  });
  const remove = make("button", { className: "small", ariaLabel: `Remove layer ${index + 1}` }, "×");
  remove.disabled = network.layers.length === 1;
  remove.onclick = () => change({ layers: network.layers.toSpliced(index, 1) });
  return make("tr", {}, make("th", {}, String(index + 1)), ...cells, make("td", {}, remove));
}

head.onchange = () => change({ head: head.value });
byId("add-layer").onclick = () => change({ layers: [...network.layers, NEW_LAYER] });
