// The live heap on the timeline.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { pageOf } from "./files.js";
import * as viewer from "./viewer.js";

const { choose, fragmentWith, open, page, press, rows, text } = viewer;
afterEach(viewer.assertNoMishap);

const MIB = 2 ** 20;
const KINDS = ["alloc", "inuse", "peak", "freed"];
const types = [...KINDS.map((kind) => `${kind}_space/bytes`), "samples/count", "cpu/nanoseconds"];

function block(name, at, sizes, labels = {}) {
  const values = [...KINDS.map((kind) => (sizes[kind] ?? 0) * MIB), 0, 0];
  const stack = name === "[exit]" ? [name] : ["main", name];
  return { stack, values, ...(at === null ? {} : { at }), process: "server", pid: 1, ...labels };
}

/** A cache from before the profile, a leak, a spike, and a helper that ends with 10 MiB. */
const helper = { process: "helper", pid: 2 };
const samples = [
  block("cache", null, { inuse: 10 }, { allocated_at: 1 }),
  block("old", 150, { freed: 10 }),
  ...[200, 400, 600, 800].map((at) => block("leak", at, { alloc: 5, inuse: 5 })),
  block("spike", 450, { alloc: 80 }),
  block("spike", 550, { freed: 80 }),
  block("help", 650, { alloc: 10, inuse: 10 }, helper),
  block("[exit]", 750, { freed: 10 }, helper),
  { stack: ["main"], values: [0, 0, 0, 0, 1, 1e6], at: 1000, process: "server", pid: 1 },
];
const report = pageOf(samples, { types, durationMs: 1000 });

/** The share of the track's height that is painted at each of these fractions of its width. */
function heights(...fractions) {
  return page.evaluate((fractions) => {
    const canvas = document.querySelector("#heap-track canvas");
    return fractions.map((fraction) => {
      const x = Math.floor(fraction * canvas.width);
      const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
      const painted = data.reduce((sum, value, i) => sum + (i % 4 === 3 ? value / 255 : 0), 0);
      return 5 * Math.round((20 * painted) / canvas.height);
    });
  }, fractions);
}

test("the live heap is drawn over time, under the filters", async () => {
  await open(report);
  assert.equal(await text("#heap-track .track-label"), "live heap 100 MiB");
  assert.deepEqual(
    await heights(0.1, 0.17, 0.3, 0.5, 0.7, 0.77, 0.9),
    [20, 10, 15, 100, 35, 25, 30],
  );
  await page.selectOption("#type", "alloc_space");
  await choose("process", "helper");
  assert.deepEqual(await heights(0.5, 0.7, 0.9), [0, 100, 0]);
});

test("a range of it shows what was allocated then and is still held", async () => {
  await open(report);
  const { x, y, width, height } = await page.locator("#heap-track canvas").boundingBox();
  await page.mouse.move(x + 0.1 * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + 0.62 * width, y + height / 2);
  await page.mouse.up();
  await fragmentWith("type=inuse_space");
  await press("3");
  assert.deepEqual(
    (await rows()).map((row) => row.split(" ").filter((word) => /^[a-z]+$/.test(word))[0]),
    ["leak", "main"],
  );
  assert.match(await text("#shown"), /^15.0 MiB/);
});

test("a profile of time alone has no such track", async () => {
  await open(pageOf([{ stack: ["main"], ms: 10, at: 10 }]));
  assert.equal(await page.locator("#heap-track").isVisible(), false);
});

test("the heading warns of blocks that were not seen", async () => {
  await open(pageOf(samples, { types, comments: ["heap: server has jemalloc built in"] }));
  assert.equal(await text(".fact.warning"), "heap incomplete");
});
