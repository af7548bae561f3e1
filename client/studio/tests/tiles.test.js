import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, rmdirSync } from "node:fs";
import { test } from "node:test";
import { drag, drawBesidePalm, Scratch, saved } from "./harness.js";

/** @typedef {import("./harness.js").Page} Page */

const ODD_NAME = "<img src=x onerror=alert(1)> & co.png";
const FINGERPRINT = "find tiles -type f -exec cksum {} + | sort";

/** @param {Page} page @param {number} edits */
const learned = (page, edits) => page.waitForSelector(`#score[data-edits="${edits}"]`);

/** @param {Page} page @param {string} name */
async function show(page, name) {
  await page.fill("#search", name);
  await page.click("#list .tile");
  await page.waitForFunction(() => `#${document.getElementById("easel")?.dataset.row}` === location.hash);
}

/** @param {Page} page */
async function centre(page) {
  const box = await page.locator("#easel").boundingBox();
  assert.ok(box);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/** A level stroke through the middle column, so many screen pixels below the centre. @param {Page} page @param {number} down */
async function stroke(page, down) {
  const { x, y } = await centre(page);
  await drag(page, [x - 90, y + down], [x + 90, y + down]);
  await saved(page);
}

/** @param {string} text */
const marksIn = (text) =>
  text
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(" ").map(Number));

test("strokes are saved and learned from, outlive a crash, and give the command line the same model", async (t) => {
  const scratch = new Scratch(t);
  // A name that is also markup, and one that two classes share.
  copyFileSync(scratch.path("tiles/test/palm/palm_00.png"), scratch.path(`tiles/train/palm/${ODD_NAME}`));
  copyFileSync(scratch.path("tiles/test/palm/palm_01.png"), scratch.path("tiles/train/palm/other_07.png"));
  const before = scratch.shell(FINGERPRINT);
  const studio = await scratch.studio("tiles/train");
  const page = await scratch.open(studio.address);
  await page.waitForSelector("#suggested .tile");
  assert.ok(await page.isVisible(".guide"));

  await show(page, "onerror");
  assert.equal(await page.innerText("#image-name"), `palm/${ODD_NAME}`);
  await stroke(page, 2);
  await learned(page, 1);
  const file = `train-studio/markers/${ODD_NAME.replace(".png", ".txt")}`;
  const drawn = marksIn(scratch.read(file));
  assert.match(scratch.read(file), /^\d+ 64 64\n/);
  assert.ok(drawn.length > 60 && drawn.every(([, y = 0, , label]) => Math.abs(y - 32) <= 1 && label === 2));
  assert.equal(await page.locator("#filters button").count(), 60);
  await page.hover("#filters button");
  await page.waitForSelector("#overlay-key");

  await page.keyboard.press("Control+z");
  await page.waitForSelector(".guide");
  assert.deepEqual(marksIn(scratch.read(file)), []);
  await page.keyboard.press("Control+Shift+z");
  await learned(page, 3);
  assert.deepEqual(marksIn(scratch.read(file)), drawn);

  // A second tab adds to the same image by touch, and the first then erases from it.
  const second = await scratch.open(page.url());
  await second.waitForSelector("#easel[data-row]");
  await second.tap("#easel", { position: { x: 300, y: 100 } });
  await learned(page, 4);
  await second.close();
  assert.equal(marksIn(scratch.read(file)).length, drawn.length + 9);
  await page.keyboard.press("e");
  await page.click("#easel");
  await learned(page, 5);
  const left = marksIn(scratch.read(file)).length;
  assert.ok(left < drawn.length + 9 && left >= drawn.length);

  await show(page, "other/other_07");
  await stroke(page, -60);
  await page.selectOption("#class", "palm");
  await page.click("#add-layer");
  await learned(page, 8);
  assert.equal(await page.locator("#layer-tabs button").count(), 2);
  assert.ok(Number(await page.innerText("#score")) > 0.7);
  await page.fill('[aria-label="Layer 2 kernel"]', "31");
  await page.keyboard.press("Enter");
  await page.waitForSelector("#toasts .trouble");

  const score = await page.innerText("#score");
  await page.reload();
  await learned(page, 8);
  await studio.kill();
  await page.waitForSelector("#offline");
  await page.goto((await scratch.studio("tiles/train")).address);
  await learned(page, 0);
  assert.deepEqual([await page.innerText("#score"), await page.innerText("#marked-count")], [score, "2"]);

  await page.click('[data-opens="exporting"]');
  await page.click("#export");
  await page.waitForSelector('#export-status[data-state="done"]');
  await scratch.assertCommandRebuilds(page, "train-studio/model.safetensors");
  assert.deepEqual(JSON.parse(scratch.read("train-studio/relabelled.json")).classes, { "other/other_07.png": "palm" });
  scratch.shell((await page.innerText("#command")).replace(/--relabel \S+/, "").replace(/--out .*/, "--out plain"));
  assert.throws(() => scratch.shell("cmp plain train-studio/model.safetensors"));
  assert.equal(scratch.shell(FINGERPRINT), before);
  assert.deepEqual(scratch.faults, []);
});

test("a palm leaves no mark, and strokes that cannot be written wait until they can", async (t) => {
  const scratch = new Scratch(t);
  const page = await scratch.open((await scratch.studio("tiles/train")).address);
  await show(page, "palm_03");
  const { x, y } = await centre(page);
  await drawBesidePalm(page, [x - 90, y + 2], 180);
  const drawn = marksIn(scratch.read("train-studio/markers/palm_03.txt"));
  assert.ok(drawn.length > 60 && drawn.every(([, y = 0]) => Math.abs(y - 32) <= 1));

  // A folder in the file's place stops even root from writing it.
  const file = "train-studio/markers/palm_04.txt";
  mkdirSync(scratch.path(file));
  await show(page, "palm_04");
  for (const down of [2, 60]) await drag(page, [x - 90, y + down], [x + 90, y + down]);
  await page.waitForSelector('#saved[data-state="failed"]');
  assert.match(await page.innerText("#saved"), /trying again/);
  await page.reload();
  await page.waitForSelector("#toasts .trouble");
  rmdirSync(scratch.path(file));
  await saved(page);
  assert.equal(marksIn(scratch.read(file)).length, 2 * drawn.length);
  assert.deepEqual(scratch.faults, []);
});
