import assert from "node:assert/strict";
import { test } from "node:test";
import { drag, drawBesidePalm, Scratch, saved } from "./harness.js";

/** @typedef {{properties: Record<string, unknown>, geometry: {coordinates: [number, number]}}} Feature */

test("clicks train a detector that the command line rebuilds, and its detections are reviewed and mapped", async (t) => {
  const scratch = new Scratch(t);
  const features = (/** @type {string} */ name) => /** @type {Feature[]} */ (JSON.parse(scratch.read(name)).features);
  // GDAL says where the palms are, in pixels.
  const pixelsOf = (/** @type {Feature[]} */ trees) => {
    const lines = trees.map(({ geometry }) => geometry.coordinates.join(" ")).join("\n");
    const answer = scratch.shell(`echo "${lines}" | gdaltransform -i -t_srs EPSG:4326 -output_xy plantation.tif`);
    return answer
      .trim()
      .split("\n")
      .map((line) => line.split(" ").map(Number));
  };
  const { address } = await scratch.studio("plantation.tif");
  const page = await scratch.open(`${address}#448,320,0`);
  await page.waitForSelector(".leaflet-tile-loaded");
  const box = await page.locator("#map").boundingBox();
  assert.ok(box);
  /** @param {number[]} pixel @returns {[number, number]} */
  const onScreen = ([x = 0, y = 0]) => [box.x + box.width / 2 + x - 448, box.y + box.height / 2 + y - 320];

  await page.fill("#class", "palm");
  assert.ok(await page.isDisabled("#training"));
  const palms = pixelsOf(features("clicked.geojson")).filter(([x = 0]) => x < 280);
  for (const palm of palms) await page.mouse.click(...onScreen(palm));
  await page.keyboard.press("3");
  for (const corner of [
    [2, 2],
    [280, 2],
    [280, 638],
    [2, 638],
  ])
    await page.mouse.click(...onScreen(corner));
  await page.keyboard.press("Enter");
  await page.keyboard.press("4");
  for (const [x = 0, y = 0] of palms.slice(3, 7))
    await drag(page, onScreen([x - 14, y - 9]), onScreen([x + 14, y + 9]));
  await page.keyboard.press("5");
  await drag(page, onScreen([56, 60]), onScreen([56, 400]));
  await page.selectOption("#effort", "quick");
  await saved(page);
  const labels = features("plantation-studio/labels.geojson");
  assert.deepEqual(
    labels.map(({ properties }) => properties.class),
    palms.map(() => "palm"),
  );
  for (const [at, [x = 0, y = 0]] of pixelsOf(labels).entries()) {
    assert.ok(Math.hypot(x - (palms[at]?.[0] ?? 0), y - (palms[at]?.[1] ?? 0)) < 2.5);
  }
  assert.equal(features("plantation-studio/strokes.geojson").length, 5);

  await page.click("#training");
  await page.reload();
  await page.waitForSelector('#training-status:is([data-state="done"], [data-state="failed"])');
  assert.ok(await page.isVisible("#score"), await page.innerText("#training-status"));
  assert.equal(await page.innerText("#tree-count"), `${palms.length} trees`);
  await page.waitForSelector('#found[data-state="done"]');
  await page.click('[data-opens="exporting"]');
  await scratch.assertCommandRebuilds(page, "plantation-studio/detector.safetensors");
  await page.keyboard.press("Escape");

  await page.click("#mapping");
  await page.waitForSelector('#mapping-status[data-state="done"]');
  const [mapped, truth] = [features("plantation-studio/trees.geojson"), features("palms.geojson").length];
  assert.ok(Math.abs(mapped.length - truth) < 0.2 * truth, `${mapped.length} of ${truth}`);
  assert.equal(await page.innerText("#found"), `${mapped.length} in view`);

  const [right = [], wrong = []] = pixelsOf(mapped).filter(([x = 0, y = 0]) => x > 400 && y > 100);
  await page.mouse.click(...onScreen(right));
  await page.mouse.click(...onScreen(wrong), { button: "right" });
  await saved(page);
  assert.equal(features("plantation-studio/labels.geojson").length, palms.length + 1);
  const areas = () => features("plantation-studio/area.geojson").map(({ properties }) => properties.rejected === true);
  assert.deepEqual(areas(), [false, true]);
  await page.waitForSelector("#training-status .warning");
  await page.keyboard.press("Control+z");
  await saved(page);
  assert.deepEqual(areas(), [false]);
  assert.deepEqual(scratch.faults, []);
});

test("a palm beside the pen neither draws nor zooms", async (t) => {
  const scratch = new Scratch(t);
  const page = await scratch.open(`${(await scratch.studio("plantation.tif")).address}#448,320,0`);
  await page.waitForSelector(".leaflet-tile-loaded");
  await page.keyboard.press("4");
  await drawBesidePalm(page, [400, 300], 200);
  const { features } = JSON.parse(scratch.read("plantation-studio/strokes.geojson"));
  const [first, ...rest] = /** @type {[number, number][]} */ (features[0].geometry.coordinates);
  assert.ok(features.length === 1 && first && rest.length > 0);
  // A pixel is 1.4 millionths of a degree.
  assert.ok(rest.every(([, latitude]) => Math.abs(latitude - first[1]) < 2e-6));
  assert.ok(page.url().endsWith(",0"), page.url());
});
