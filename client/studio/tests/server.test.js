import assert from "node:assert/strict";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { get } from "node:http";
import { createServer } from "node:net";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Scratch } from "./harness.js";

/** @param {string} address @param {string} path @param {Record<string, string>} headers */
async function status(address, path, headers = {}) {
  const [response] = await once(get(address, { path, headers, agent: false }), "response");
  response.resume();
  return response.statusCode;
}

/** @param {string} address @param {string} path @param {unknown} body */
const post = (address, path, body) =>
  fetch(`${address}api/${path}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });

/** The first review. @param {string} address */
async function review(address) {
  for (let version = 0; ; ) {
    const news = await (await fetch(`${address}api/news/${version}`)).json();
    assert.equal(news.posts.learning?.trouble, undefined);
    if (news.posts.review) return news.posts.review;
    version = news.version;
  }
}

test("only its own page is answered, and only about its own folder", async (t) => {
  const scratch = new Scratch(t);
  symlinkSync(scratch.path("tiles/test/palm/palm_00.png"), scratch.path("tiles/train/other/a_link.png"));
  const { address } = await scratch.studio("tiles/train");
  const { hostname, pathname: root, origin, port } = new URL(address);
  assert.equal(hostname, "127.0.0.1");
  assert.equal(await status(address, root, { origin }), 200);
  assert.equal(await status(address, `${root}api/image/1/0`, { host: `localhost:${port}` }), 200);
  for (const path of ["/", "/api/collection", `/${"0".repeat(32)}/`]) assert.equal(await status(address, path), 403);
  assert.equal(await status(address, root, { host: `elsewhere.example:${port}` }), 403);
  assert.equal(await status(address, root, { origin: "http://elsewhere.example" }), 403);
  assert.equal(await status(address, `${root}..%2Fleaves.csv`), 404);
  assert.match(await (await fetch(`${address}api/image/0/0`)).text(), /a_link.*outside/);
  assert.match(await (await post(address, "marks/1", [[64, 0, 1]])).text(), /no pixel at 64, 0/);
  assert.equal((await post(address, "class/1", 7)).status, 400);

  assert.throws(() => scratch.shell("arbora studio tiles/train"), /another studio is using it/);
  assert.throws(() => scratch.shell("arbora studio tiles/train --out markers"), /holds other files/);
  assert.throws(() => scratch.shell("arbora studio nowhere"), /nowhere/);
});

test("existing markers load, and a cluster learns from them what this machine does", async (t) => {
  const scratch = new Scratch(t);
  const spare = createServer().listen(0, "127.0.0.1");
  await once(spare, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (spare.address());
  await once(spare.close(), "close");
  scratch.shell(`arbora access --address 127.0.0.1:${port} --out access`);
  scratch.serve("coordinator", "--access", "access/coordinator.toml", "--store", "store");
  const jobs = () => JSON.parse(scratch.shell("arbora jobs list --json --access access/client.toml || echo {}")).jobs;
  while (!jobs()) await setTimeout(100);
  scratch.serve("worker", "--access", "access/worker.toml");

  const start = (/** @type {string[]} */ ...more) => scratch.studio("tiles/train", "--markers", "markers", ...more);
  const here = await review((await start("--out", "here")).address);
  assert.ok(here.accuracy > 0.8);
  assert.deepEqual(await review((await start("--out", "there", "--access", "access/client.toml")).address), here);
  const { workers } = JSON.parse(scratch.shell("arbora status --json --access access/client.toml"));
  assert.ok(workers[0].tasks_done > 0);
});
