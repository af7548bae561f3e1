// A long job's button, progress and outcome.

import { byId, make, typed } from "./dom.js";
import { ask, complain, isSaved, sentence, troubleBox } from "./link.js";

/**
 * @typedef {{notes?: string[], trees?: number, rows?: number, precision?: number, recall?: number}} Result
 * @typedef {{state: "running", progress: {text: string, done: number, total: number}}
 *   | {state: "done", result: Result, edits: number}
 *   | {state: "failed", trouble: import("./link.js").Trouble}
 *   | {state: "stopped"}} Status
 */

export class Errand {
  /** @type {Status | null} */ status = null;
  #edits = 0;
  #isPossible = false;
  #name;
  #describe;
  #bar = make("progress");
  #text = make("span");
  #running;

  /**
   * @param {string} name Its topic, its path, and the id of its button.
   * @param {(result: Result, isStale: boolean) => (Node | string)[]} describe
   */
  constructor(name, describe) {
    this.#name = name;
    this.#describe = describe;
    const stop = make("button", { onclick: () => ask(`${name}/stop`, null).catch(complain) }, "Stop");
    this.#running = make("div", { className: "running" }, this.#bar, this.#text, stop);
    byId(name).onclick = async () => {
      // The job reads the files, so they must hold the last click.
      while (!isSaved()) await new Promise((resolve) => setTimeout(resolve, 20));
      await ask(name, null).catch(complain);
    };
  }

  /** @param {{status?: Status, edits?: number, isPossible?: boolean}} change */
  update({ status, edits = this.#edits, isPossible = this.#isPossible }) {
    [this.status, this.#edits, this.#isPossible] = [status ?? this.status, edits, isPossible];
    const [now, box] = [this.status, byId(`${this.#name}-status`)];
    typed(this.#name, HTMLButtonElement).disabled = !isPossible || now?.state === "running";
    box.dataset.state = now?.state ?? "";
    if (now?.state === "running") {
      const { text, done, total } = now.progress;
      this.#text.textContent = sentence(text || "starting");
      if (done > 0 && total > 0) this.#bar.value = done / total;
      else this.#bar.removeAttribute("value");
      if (!this.#running.isConnected) box.replaceChildren(this.#running);
    } else if (now?.state === "done") {
      box.replaceChildren(...this.#describe(now.result, now.edits !== edits));
    } else if (now) {
      box.replaceChildren(
        now.state === "failed" ? troubleBox(now.trouble) : make("p", { className: "hint" }, "Stopped."),
      );
    }
  }
}

/** @param {string} path @param {string} name */
export const download = (path, name) =>
  make("a", { href: `api/${path}`, download: name, className: "button" }, `Download ${name}`);
