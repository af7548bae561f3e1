// The real binary and a real Chromium, on the demo's files in a scratch folder.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const ARBORA = resolve(process.env.ARBORA ?? "../../target/debug/arbora");
/** Only ends a test that would hang. */
const PATIENCE_MS = 120_000;

export class Scratch {
  folder = mkdtempSync(join(tmpdir(), "arbora-studio-"));
  #options = {
    cwd: this.folder,
    env: { PATH: `${dirname(ARBORA)}:${process.env.PATH}`, ARBORA_HOME: this.path(".home") },
  };
  /** @type {(() => unknown)[]} */ #endings = [() => rmSync(this.folder, { recursive: true, maxRetries: 5 })];
  /** @type {import("playwright-core").Browser | undefined} */ #browser;
  /** Whatever a page threw, or fetched from elsewhere. @type {string[]} */ faults = [];

  /** @param {{after: (end: () => Promise<void>) => void}} test */
  constructor(test) {
    test.after(async () => {
      for (const end of this.#endings.reverse()) await end();
    });
    this.shell("arbora demo --files-only .");
  }

  /** @param {string} name */
  path(name) {
    return join(this.folder, name);
  }

  /** @param {string} name */
  read(name) {
    return readFileSync(this.path(name), "utf8");
  }

  /** @param {string} line */
  shell(line) {
    return execFileSync("sh", ["-c", line], { ...this.#options, encoding: "utf8", stdio: "pipe" });
  }

  /** Starts a command that runs until it is killed. @param {string[]} words */
  serve(...words) {
    const child = spawn(ARBORA, words, { ...this.#options, stdio: ["ignore", "pipe", "ignore"] });
    const ended = once(child, "exit");
    const kill = () => child.kill("SIGKILL") && ended;
    this.#endings.push(kill);
    return { child, kill };
  }

  /** @param {string[]} words */
  async studio(...words) {
    const { child, kill } = this.serve("studio", ...words);
    for await (const address of createInterface(child.stdout)) return { address, kill };
    throw new Error("the studio did not start");
  }

  /** @param {string} address */
  async open(address) {
    if (!this.#browser) {
      const executablePath = process.env.CHROMIUM ?? this.shell("command -v chromium").trim();
      const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
      this.#endings.push(() => browser.close());
      this.#browser = browser;
    }
    const page = await this.#browser.newPage({ viewport: { width: 1366, height: 768 }, hasTouch: true });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.faults.push(String(error)));
    page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || this.faults.push(request.url()));
    await page.goto(address);
    return page;
  }

  /**
   * The model that the open dialog hands over must be the one that its command makes, run in a shell.
   * @param {Page} page
   * @param {string} saved
   */
  async assertCommandRebuilds(page, saved) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("dialog a[download]")]);
    const downloaded = readFileSync(await download.path());
    rmSync(this.path(saved));
    this.shell(await page.innerText("#command"));
    assert.ok(downloaded.length > 1000 && downloaded.equals(readFileSync(this.path(saved))));
  }
}

/** @param {Page} page */
export const saved = (page) => page.waitForSelector('#saved[data-state="saved"]');

/** @param {Page} page @param {[number, number]} from @param {[number, number]} to */
export async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
}

/**
 * A level stroke of a pen, beside a hand that lands before it and slides while it draws.
 * @param {Page} page
 * @param {[number, number]} from
 * @param {number} length
 */
export async function drawBesidePalm(page, [x, y], length) {
  const input = await page.context().newCDPSession(page);
  /** @param {"touchStart" | "touchMove"} type @param {number} down */
  const palm = (type, down) => input.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x, y: y + down }] });
  /** @param {"mousePressed" | "mouseMoved" | "mouseReleased"} type @param {number} along */
  const pen = (type, along) => {
    const buttons = type === "mouseReleased" ? 0 : 1;
    return input.send("Input.dispatchMouseEvent", {
      type,
      x: x + along,
      y,
      pointerType: "pen",
      button: "left",
      buttons,
    });
  };
  await palm("touchStart", 100);
  await pen("mousePressed", 0);
  await pen("mouseMoved", length / 2);
  await palm("touchMove", 140);
  await pen("mouseMoved", length);
  await pen("mouseReleased", length);
  await input.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await saved(page);
}
