// Times the studio in Chromium: `ARBORA=BINARY node tests/timing.js IMAGES|RASTER`. It asserts nothing.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { drag, Scratch } from "./harness.js";

const STROKES = 6;
const subject = resolve(process.argv[2] ?? ".");
let end = async () => {};
const scratch = new Scratch({ after: (own) => (end = own) });

/** @param {string} what @param {() => Promise<unknown>} work */
async function time(what, work, began = performance.now()) {
  await work();
  console.log(`${what}: ${((performance.now() - began) / 1000).toFixed(2)} s`);
}

try {
  const page = await scratch.open("about:blank");
  const began = performance.now();
  await page.goto((await scratch.studio(subject)).address, { waitUntil: "commit" });
  const shows = (/** @type {string} */ selector) => () =>
    page.waitForFunction((own) => !!document.querySelector(own), selector);
  if (statSync(subject).isDirectory()) {
    await time("from the command to the first picture", shows("#easel[data-row]"), began);
    await time("from the command to the map", shows("#suggested .tile"), began);
    await page.evaluate(() => {
      const tell = (/** @type {PerformanceEntry} */ { duration }) => console.log(`the page stalled for ${duration} ms`);
      new PerformanceObserver((tasks) => tasks.getEntries().forEach(tell)).observe({ type: "longtask" });
    });
    page.on("console", (message) => console.log(message.text()));
    for (let stroke = 1; stroke <= STROKES; stroke++) {
      await page.click("#suggested .tile");
      await page.waitForFunction(() => `#${document.getElementById("easel")?.dataset.row}` === location.hash);
      await drag(page, [540, 240], [840, 420]);
      await time(`from lifting stroke ${stroke} to its filters and score`, shows(`#score[data-edits="${stroke}"]`));
    }
  } else {
    const whole = shows("body:not(.loading) .leaflet-tile-loaded");
    await time("from the command to the whole view", whole, began);
    for (let zoom = 1; zoom <= 4 && (await page.isEnabled(".leaflet-control-zoom-out")); zoom++) {
      await page.click(".leaflet-control-zoom-out");
      await time(`zoom out ${zoom}, with its animation`, () => page.waitForTimeout(350).then(whole));
    }
  }
} finally {
  await end();
}
