// Menus, tracks and breakdowns of many processes, and links between recordings.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { pageOf } from "./files.js";
import * as viewer from "./viewer.js";

const { choose, drag, fragmentWith, isInView, list, menu, open, page, press, rows, text, texts } =
  viewer;
afterEach(viewer.assertNoMishap);

/** A build: twenty compilers, one after another, then the linker. */
function build(firstPid) {
  const ids = (process, i) => ({ process, thread: process, pid: firstPid + i, tid: firstPid + i });
  const compilers = Array.from({ length: 20 }, (_, i) => ({
    stack: ["main@cc.c:1", i < 5 ? "parse@parse.c:7" : "libc.so.6!memcpy@copy.S:3"],
    ms: 30,
    at: 40 * (i + 1),
    command: i < 15 ? "cc1 big.c" : "cc1 small.c",
    ...ids("cc1", i),
  }));
  return pageOf(
    [
      ...compilers,
      { stack: ["main@cc.c:1", "link@ld.c:9"], ms: 20, at: 900, command: "ld", ...ids("ld", 20) },
      { stack: ["![unsampled]@none:0"], ms: 380, at: 1000 },
    ],
    { durationMs: 1000 },
  );
}
const report = build(100);

test("processes of one name are one choice, with their total", async () => {
  await open(report);
  assert.deepEqual(await menu("process"), [
    "cc1 20 processes 600 ms 60.0%",
    "ld 120 20.0 ms 2.0%",
    "(no process) 380 ms 38.0%",
  ]);
  assert.equal(await choose("process", "cc1"), "600 ms, 60.0% of the profile");
  assert.equal((await menu("pid")).length, 20);
});

test("menus and tracks give the figures of what is chosen", async () => {
  const [busy, idle] = ["busy", "idle"].map((thread, i) => ({ thread, tid: 1 + i }));
  const samples = [
    { stack: ["work"], ms: 920, at: 920, state: "running", ...busy },
    { stack: ["sleep"], ms: 80, at: 1000, state: "blocked", ...busy },
    { stack: ["sleep"], ms: 1000, at: 1000, state: "blocked", ...idle },
  ];
  await open(pageOf(samples, { kind: "wall" }));
  await choose("thread", "busy");
  assert.deepEqual(await menu("state"), ["running 920 ms 92.0%", "blocked 80.0 ms 8.0%"]);
  await page.evaluate(() => (location.hash += "&range=900-1000"));
  await page.locator("#range-chip").waitFor();
  assert.deepEqual(await menu("state"), ["blocked 80.0 ms 80.0%", "running 20.0 ms 20.0%"]);
  assert.deepEqual((await menu("thread")).sort(), ["busy 1 100 ms 50.0%", "idle 2 100 ms 50.0%"]);
  assert.equal(await text(".track-label"), "2 threads 200 ms | busy 1 100 ms | idle 2 100 ms");
  await press("4");
  assert.deepEqual(await rows(), ["100 ms 100% 20.0 ms 20.0% busy 1"]);
});

test("the tracks in view are those of the filters and of the magnified time", async () => {
  await open(report);
  await choose("process", "ld");
  assert.equal(await text(".track-label"), "1 of 21 threads 20.0 ms | ld 120 20.0 ms");
  await page.click("#clear");
  await drag(0.722, 0.808);
  await page.click("#magnify");
  assert.deepEqual(await texts("#threads .note"), ["118", "119"]);
  await page.click("#clear");
  await choose("thread", "ld");
  assert.ok(await isInView(".track-label[aria-pressed=true]"));
});

test("breakdowns add up by label, module and file, and lead on", async () => {
  await open(report, "#view=breakdown");
  const by = async (split) => {
    await page.click(`#splits [value=${split}]`);
    return rows();
  };
  assert.equal(await text("#splits button"), "process | command | pid | thread | module | file");
  assert.equal((await rows())[0], "600 ms 60.0% cc1 20 processes");
  assert.deepEqual(await by("module"), [
    "450 ms 45.0% 450 ms 45.0% libc.so.6",
    "380 ms 38.0% 380 ms 38.0% (no module)",
    "170 ms 17.0% 620 ms 62.0% app",
  ]);
  assert.equal((await by("file")).at(-1), "0 0% 620 ms 62.0% cc.c");
  await page.fill("#search", "memcpy");
  assert.deepEqual(await rows(), ["450 ms 45.0% 450 ms 45.0% copy.S", "0 0% 450 ms 45.0% cc.c"]);
  assert.deepEqual(await by("command"), ["300 ms 30.0% cc1 big.c", "150 ms 15.0% cc1 small.c"]);

  await page.focus("#table-rows");
  await press("End", "Enter");
  assert.equal(await text("#crumb-weight:visible"), "150 ms · 100%");
  await press("Escape", "4");
  await by("file");
  await page.click(".table-row:has-text('copy.S')");
  assert.equal(await text("#source-title"), "memcpy");
  await press("4");
  await by("module");
  await page.click(".table-row:has-text('libc')");
  assert.deepEqual(await rows(), ["150 ms 100% 150 ms 100% memcpy libc.so.6"]);
});

test("long commands show the words that tell them apart", async () => {
  const flags = "-quiet -imultiarch x86_64-linux-gnu -D_GNU_SOURCE";
  const commands = ["big.c", "small.c"].map((file) => `/usr/lib/gcc/cc1 ${flags} ${file} ${flags}`);
  await open(pageOf(commands.map((command, i) => ({ stack: ["main"], ms: 30 - 20 * i, command }))));
  await press("4");
  assert.deepEqual(await rows(), ["30.0 ms 75.0% cc1 … big.c …", "10.0 ms 25.0% cc1 … small.c …"]);
  assert.equal(await choose("command", commands[1]), "10.0 ms, 25.0% of the profile");
});

test("a link to a thread opens in another recording", async () => {
  await open(report);
  await choose("thread", "ld");
  await open(build(500), await fragmentWith("only.thread"));
  assert.deepEqual(await list("Functions by self"), ["100% link 20.0 ms"]);
});

test("a range on a live page is the same time after a reload", async () => {
  const START_MS = 1_800_000_000_000;
  /** Each second has its own function. The page keeps the last ten. */
  const livePage = (first) =>
    pageOf(
      Array.from({ length: 10 }, (_, i) => ({
        stack: [`second_${first + i}`],
        ms: 500,
        at: 1000 * i + 750,
      })),
      {
        durationMs: 10_000,
        startUnixMs: START_MS + 1000 * first,
        comments: ["The last minutes of a recording that is still running."],
      },
    );
  const clock = (second) => new Date(START_MS + 1000 * second).toTimeString().slice(0, 8);

  await open(livePage(0));
  assert.equal((await texts(".fact"))[0], `Live as of ${clock(10)}`);
  await drag(0.61, 0.69);
  const [fragment, range] = [await fragmentWith("range"), await text("#range-chip")];
  assert.ok(range.startsWith(clock(6)), range);
  await open(livePage(4), fragment);
  assert.deepEqual(await list("Functions by self"), ["100% second_6 500 ms"]);
  assert.equal(await text("#range-chip"), range);
  await open(livePage(8), fragment);
  assert.equal(await text("#notice"), "This range is older than what the live page keeps.");
});
