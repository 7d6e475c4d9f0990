// Finding one's way in a profile that is deep and wide, with the mouse and with keys.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { pageOf } from "./files.js";
import * as viewer from "./viewer.js";

const { doubleClick, fragmentWith, isInView, open, page, pixel, press, rows, text } = viewer;
afterEach(viewer.assertNoMishap);

const deep = Array.from({ length: 60 }, (_, i) => `level_${i + 1}`);
const report = pageOf([
  { stack: deep, ms: 100_000, at: 100_000 },
  ...Array.from({ length: 300 }, (_, i) => ({
    stack: ["main", `caller_${i}`, i % 2 ? `leaf_${i}` : "scattered"],
    ms: 1 + (i === 40) + 2 * (i === 80),
    at: 100_000,
  })),
]);

test("a match in frames too narrow to draw is marked, and Enter lands on it", async () => {
  await open(report);
  await page.fill("#search", "scattered");
  assert.deepEqual(await pixel("#flame-canvas", 0.998, 2 * 19 + 14), [0xee, 0x8d, 0xf0, 255]);
  await press("Enter");
  assert.equal(await text("#crumb-path button"), "main | caller_80 | scattered");
  await press("n");
  assert.equal(await text("#crumb-path button"), "main | caller_40 | scattered");
});

test("a double click zooms to the frame that was under the mouse", async () => {
  await open(report);
  await doubleClick(28, 0.5);
  assert.equal(await text("#crumb-path button:last-child"), "level_28");
});

test("a search takes the table back to its top", async () => {
  await open(report, "#view=functions");
  await press("PageDown", "PageDown", "PageDown");
  await page.fill("#search", "l");
  assert.match((await rows())[0], /level_60/);
  assert.ok(await isInView("#table-rows .table-row:first-child"));
});

test("the keys go on working where they were used", async () => {
  const focused = () =>
    page.evaluate(() => document.activeElement.id || document.activeElement.textContent);
  await open(report);
  await press("ArrowDown", "ArrowDown", "ArrowDown", "Enter");
  await page.focus("#crumb-path button:nth-child(2)");
  await press("Enter", "Shift+Tab", "Enter");
  assert.equal(await text("#crumb-path button"), "level_1");

  await press("Escape");
  await page.focus("#panel .more");
  await press("Enter");
  assert.match(await focused(), /^<0.1%leaf_/);

  await page.focus("#timeline");
  await press("ArrowRight", "m");
  assert.equal(await focused(), "timeline");
  await fragmentWith("visible");
  await page.focus("#clear");
  await press("Enter");
  assert.equal(await focused(), "flame");
});
