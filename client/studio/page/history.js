// Undo and redo, with their buttons and keys.

import { shortcuts, typed } from "./dom.js";

/** @typedef {{redo: () => void, undo: () => void}} Step */

/** @type {Step[]} */ const done = [];
/** @type {Step[]} */ const undone = [];
const [undoButton, redoButton] = [typed("undo", HTMLButtonElement), typed("redo", HTMLButtonElement)];

/** Does a step, and remembers it. @param {Step} step */
export function perform(step) {
  undone.length = 0;
  move([step], done, "redo");
}

/** @param {Step[]} from @param {Step[]} to @param {keyof Step} way */
function move(from, to, way) {
  const step = from.pop();
  if (!step) return;
  to.push(step);
  [undoButton.disabled, redoButton.disabled] = [done.length === 0, undone.length === 0];
  step[way]();
}

const [undo, redo] = [() => move(done, undone, "undo"), () => move(undone, done, "redo")];
[undoButton.onclick, redoButton.onclick] = [undo, redo];
shortcuts({ "ctrl+z": undo, "ctrl+shift+z": redo, "ctrl+y": redo });
