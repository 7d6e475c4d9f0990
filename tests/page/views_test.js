// The numbers that the page shows for a profile whose numbers are known.

import assert from "node:assert/strict";
import { mkdirSync, renameSync } from "node:fs";
import { afterEach, test } from "node:test";
import { output, pageOf, pprofFile, scratch, stackbeat } from "./files.js";
import * as viewer from "./viewer.js";

const {
  choose,
  click,
  drag,
  frameColor,
  hover,
  list,
  open,
  page,
  pixel,
  press,
  rows,
  text,
  texts,
} = viewer;
afterEach(viewer.assertNoMishap);

const main = { process: "app", pid: 1, thread: "app", tid: 1 };
const worker = { ...main, thread: "worker", tid: 2 };
const helper = { process: "helper", pid: 9, thread: "helper", tid: 9 };
const LONG_NAME = "std::vector<Row, std::allocator<Row> >::render";

const profile = pprofFile(
  [
    { stack: ["main", "parse@10", "libc.so.6!memcpy"], ms: 300, at: 300, ...main, user: "ann" },
    { stack: ["main", "parse@12"], ms: 100, at: 400, ...main, user: "bo" },
    { stack: ["main", `${LONG_NAME} > blend@40`], ms: 200, at: 600, ...main },
    { stack: ["[truncated]", "walk"], ms: 50, at: 700, ...worker },
    { stack: ["run", "walk", "walk", "walk", "libc.so.6!memcpy"], ms: 250, at: 950, ...worker },
    { stack: ["run", "[jit]!script"], ms: 100, at: 100, ...helper },
  ],
  {
    durationMs: 1000,
    comments: ["stackbeat: clock=timer", "stackbeat: lost_samples=7"],
  },
);
const report = output("html", "report", profile);

test("the heading shows the profile's health", async () => {
  await open(report);
  assert.equal(
    await text(".fact"),
    "1.00 s CPU time | 1.00 s elapsed | 1,000 samples | 1,000 Hz | timer clock | 7 lost | " +
      "95.0% complete stacks",
  );
  assert.equal(await text(".fact.warning"), "95.0% complete stacks");
});

test("frames are as wide as their weight, and tell what they are", async () => {
  await open(report);
  assert.equal(await hover(1, 0.59), "main app Total 600 ms 60.0% Self 0 0%");
  assert.equal(await hover(1, 0.61), "run app Total 350 ms 35.0% Self 0 0%");
  assert.equal(await hover(2, 0.39), "parse app Total 400 ms 40.0% Self 100 ms 10.0%");
  assert.equal(await hover(3, 0.31), "");
  assert.ok((await hover(2, 0.5)).startsWith(`std::vector<>::render ${LONG_NAME} app`));
  assert.match(await hover(3, 0.5), /^blend app ?inlined Total 200 ms/);
  assert.match(await hover(2, 0.9), /^script \[jit\] ?JIT Total 100 ms/);
  assert.match(await hover(1, 0.98), /^\[truncated\] The outer frames .* 5\.0%/);
});

test("modules, JIT code and inlined frames have their own colours", async () => {
  await open(report);
  const strongest = (color) => color.indexOf(Math.max(...color.slice(0, 3)));
  assert.equal(strongest(await frameColor(1, 0.5)), 0, "the program is orange");
  assert.equal(strongest(await frameColor(2, 0.93)), 1, "JIT code is green");
  assert.equal(strongest(await frameColor(3, 0.2)), 2, "libc is blue");
  assert.ok(
    (await frameColor(3, 0.55))[2] > (await frameColor(2, 0.58))[2] + 15,
    "inlined is paler",
  );
});

test("a click zooms; breadcrumbs and Back undo it", async () => {
  await open(report);
  await click(2, 0.1);
  assert.equal(await text("#crumbs span button"), "all | main | parse");
  assert.equal(await text("#crumb-weight"), "400 ms · 40.0%");
  assert.match(await hover(3, 0.74), /^memcpy .* 30\.0% .* 75\.0% of the zoomed frame$/);
  await page.click("#crumb-path button");
  assert.equal(await text("#crumb-weight"), "600 ms · 60.0%");
  await page.goBack();
  await page.locator("#crumb-weight", { hasText: "400 ms" }).waitFor();
});

test("search gives the share of stacks that match, each counted once", async () => {
  await open(report);
  const cases = {
    "^(parse|memcpy)$": "65.0% matched (650 ms)",
    walk: "30.0% matched (300 ms)",
    row: "no match",
    "<row": "20.0% matched (200 ms)",
    WALK: "no match",
    "[truncated]": "5.0% matched (50.0 ms)",
    "vector::render": "20.0% matched (200 ms)",
    "walk|(parse": "Bad pattern: a ( is not closed",
    "(\\w+_?)+cpy": "55.0% matched (550 ms)",
    "[trunc": "5.0% matched (50.0 ms)",
    "module:libc": "55.0% matched (550 ms)",
  };
  for (const [search, shown] of Object.entries(cases)) {
    await page.fill("#search", search);
    assert.equal(await text("#matched"), shown, search);
  }
  assert.deepEqual(await list("Matches by total"), ["55.0% memcpy 550 ms"]);
  assert.deepEqual(await frameColor(3, 0.2), [0xee, 0x8d, 0xf0, 255]);
  await click(1, 0.1);
  assert.equal(await text("#matched"), "55.0% matched (550 ms), 50.0% of zoom");
});

test("the inverted graph starts from the leaves", async () => {
  await open(report);
  await page.click("#show-inverted");
  assert.equal(await hover(1, 0.54), "memcpy libc.so.6 Total 550 ms 55.0%");
  assert.equal(await hover(2, 0.31), "walk app Total 250 ms 25.0%");
});

test("recursion folds into one frame, and inlined frames into their caller", async () => {
  await open(report);
  assert.match(await hover(3, 0.7), /^walk /);
  await page.click("#fold");
  assert.match(await hover(3, 0.7), /^memcpy libc.so.6 Total 250 ms/);
  await press("i");
  assert.equal(await hover(3, 0.5), "");
  assert.match(await hover(2, 0.5), /Self 200 ms 20\.0%$/);
});

test("the table sorts, and a row shows its callers and callees", async () => {
  await open(report);
  await page.click("#show-functions");
  assert.equal((await rows())[0], "550 ms 55.0% 550 ms 55.0% memcpy libc.so.6");
  await page.click("#table-headings :text('Total')");
  assert.equal((await rows())[0], "0 0% 600 ms 60.0% main app");
  await page.click("#table-headings :text('Function')");
  await page.click("#table-headings :text('Function')");
  assert.equal((await rows())[0], "50.0 ms 5.0% 300 ms 30.0% walk app");

  await page.click("#table-rows .table-row");
  const callers = ["25.0% run 250 ms", "25.0% walk 250 ms", "5.0% [truncated] 50.0 ms"];
  assert.deepEqual((await list("Callers")).sort(), callers);
  assert.deepEqual((await list("Callees")).sort(), ["25.0% memcpy 250 ms", "25.0% walk 250 ms"]);
  await page.click("[aria-label=Callers] :text('Graph')");
  assert.equal(await text("#crumbs span button"), "all | callers of walk");
  assert.equal(await hover(1, 0.8), "run app Total 250 ms 25.0%");
});

test("each thread has a track, and a dragged range filters everything", async () => {
  await open(report);
  assert.equal(
    await text(".track-label"),
    "3 threads 1.00 s | app 1 600 ms | worker 2 300 ms | helper 9 100 ms",
  );
  const workerTrack = "#threads .track:nth-child(2) canvas";
  assert.equal((await pixel(workerTrack, 0.5, 1))[3], 0);
  assert.equal((await pixel(workerTrack, 0.8, 1))[3], 255);

  await drag(0.99, 0.62);
  assert.equal(await text("#shown"), "300 ms, 30.0% of the profile");
  assert.match(await hover(1, 0.8), /^run app Total 250 ms 83\.3%/);
  assert.deepEqual(await list("Functions by self"), ["83.3% memcpy 250 ms", "16.7% walk 50.0 ms"]);
  await page.click("#magnify");
  assert.equal((await pixel("#threads canvas", 0.5, 1))[3], 255);
  await page.click("#clear");
  assert.equal(await text("#crumb-weight"), "1.00 s · 100%");
});

test("filters by process, thread and label combine", async () => {
  await open(report);
  assert.equal(await choose("process", "app"), "900 ms, 90.0% of the profile");
  assert.equal(await choose("user", "bo"), "100 ms, 10.0% of the profile");
  assert.equal(await choose("user", "(not set)"), "600 ms, 60.0% of the profile");
  await page.click(".track-label:has-text('worker')");
  assert.equal(await text("#shown"), "300 ms, 30.0% of the profile");
  await open(report, "#only.process=helper&only.user=bo");
  assert.equal(await text("#notice:visible"), "No samples pass these filters.");
});

test("blocked time is marked, can be filtered, and is cut by a range", async () => {
  const samples = [
    { stack: ["main", "work"], ms: 200, at: 200, state: "running", ...main },
    { stack: ["main", "sleep"], ms: 800, at: 1000, state: "blocked", ...main },
  ];
  const wall = output("html", "report", pprofFile(samples, { kind: "wall" }));
  await open(wall);
  assert.match(await hover(1, 0.5), /Running 200 ms 20\.0% Blocked 800 ms 80\.0%$/);
  assert.ok(
    (await frameColor(1, 0.5))[2] > (await frameColor(1, 0.15))[2] + 30,
    "blocked is paler",
  );
  await open(wall, "#only.state=running");
  assert.deepEqual(await list("Functions by self"), ["100% work 200 ms"]);
  await open(wall, "#range=100-500");
  assert.deepEqual(await list("Functions by self"), ["75.0% sleep 300 ms", "25.0% work 100 ms"]);
});

test("everything can be done with keys", async () => {
  await open(report);
  await press("ArrowDown", "ArrowRight", "ArrowDown", "Enter");
  assert.equal(await text("#crumb-path button"), "run | walk");
  await press("Backspace");
  assert.equal(await text("#crumb-path button"), "run");
  await press("Escape", "/", "m", "e", "m", "Enter", "n");
  assert.equal(await text("#announcer"), "memcpy, 250 ms · 25.0%");
  await press("Escape", "Escape", "3", "ArrowDown", "ArrowDown");
  assert.match(await text("[aria-selected=true]"), /blend/);
  await page.focus("#timeline");
  await press("ArrowRight", "Shift+ArrowRight");
  assert.equal(await text("#shown"), "200 ms, 20.0% of the profile");
});

test("the URL holds the view", async () => {
  await open(report);
  await press("2", "d");
  await drag(0.1, 0.9);
  await page.click(".track-label:has-text('worker')");
  await click(2, 0.1);
  await page.fill("#search", "a&b=#%|run");
  const fragment = await viewer.fragmentWith("search=");
  const before = await text("body");
  await open(report, fragment);
  assert.equal(await text("body"), before);
  assert.equal(await page.inputValue("#search"), "a&b=#%|run");
  assert.equal(await page.getAttribute("html", "data-theme"), "dark");

  await open(report, "#view=x&zoom=1.2&range=9-3&visible=x&sort=constructor&selected=%&only.no=1");
  assert.equal(await text("#crumb-weight"), "1.00 s · 100%");
});

// Firefox's driver cannot pretend that the system is dark.
test("the theme follows the system", { skip: viewer.inFirefox }, async (t) => {
  t.after(() => page.emulateMedia({ colorScheme: "light" }));
  await page.emulateMedia({ colorScheme: "dark" });
  await open(report);
  assert.ok(Math.max(...(await frameColor(1, 0.5)).slice(0, 3)) < 170);
});

test("a narrow window needs no sideways scrolling", async (t) => {
  await viewer.resize(t, 380, 700);
  await open(report);
  assert.equal(await page.evaluate(() => document.body.scrollWidth), 380);
});

test("a zoom outlives a visit to the table, and the theme outlives Back", async () => {
  await open(report);
  await click(2, 0.1);
  await press("3", "2", "1");
  assert.equal(await text("#crumb-path button"), "main | parse");
  await click(1, 0.1);
  await press("d");
  await page.goBack();
  await page.locator("#crumb-weight", { hasText: "400 ms" }).waitFor();
  assert.equal(await page.getAttribute("html", "data-theme"), "dark");
});

test("frames are hidden by pattern or as the system's, and their samples stay", async () => {
  await open(report);
  await press("s");
  assert.equal((await list("Functions by self"))[0], "40.0% parse 400 ms");
  await press("h");
  await page.fill("#hide", "(");
  assert.equal(await text("#hide-error"), "Bad pattern: an alternative is empty");
  await page.fill("#hide", "run|walk|parse");
  assert.deepEqual(await list("Functions by self"), [
    "40.0% main 400 ms",
    "25.0% [hidden] 250 ms",
    "20.0% blend 200 ms",
    "10.0% script 100 ms",
    "5.0% [truncated] 50.0 ms",
  ]);
  assert.equal(await text("#show-hiding"), "Hide: system, run|walk|parse");
});

test("the interpreter's frames are folded until they are asked for", async () => {
  const stack = ["[python]!work (app.py)", "python3!_PyEval_EvalFrameDefault"];
  await open(
    pageOf([
      { stack: [...stack, "python3!PyObject_Free"], ms: 60 },
      { stack: [...stack, "python3!cfunction_call", "libz.so.1!deflate"], ms: 40 },
    ]),
  );
  assert.deepEqual((await list("Functions by self")).slice(0, 2), [
    "60.0% work (app.py) 60.0 ms",
    "40.0% deflate 40.0 ms",
  ]);
  await page.click("#show-interpreter");
  assert.equal((await list("Functions by self"))[0], "60.0% PyObject_Free 60.0 ms");
  await open(report);
  assert.equal(await page.isVisible("#show-interpreter"), false);
});

test("an empty view says why", async () => {
  const notice = () => text("#notice:visible");
  await open(report, "#range=955-990");
  assert.equal(await notice(), "Nothing was sampled from 0.955 s to 0.990 s: no thread ran.");
  assert.equal(await text("#crumb-weight"), "");
  await open(report, "#only.thread=app/reader%231.7");
  assert.equal(await notice(), "This profile has no thread “app/reader”.");

  await open(report);
  await click(3, 0.5);
  await page.click("[aria-label=Callers] :text('Graph')");
  await press("i");
  assert.equal(await notice(), "blend is hidden or folded away. Show all frames to see it.");
  await press("i");
  await page.click(".track-label:has-text('worker')");
  assert.equal(await notice(), "No sample that passes these filters is in blend.");
  await press("3");
  await page.fill("#search", "blend");
  assert.equal(await notice(), "Nothing that is shown matches the search.");

  const windows = [10, 900].map((at) => ({ stack: ["main"], ms: 10, at, trigger: "periodic" }));
  await open(pageOf(windows), "#range=100-500");
  assert.match(await notice(), /between two windows of --duty/);
});

test("the frame that gives a gap's cause looks like the gap", async () => {
  await open(
    pageOf([
      { stack: ["![unsampled]", "![exec and dynamic linking]"], ms: 60, at: 60, ...main },
      { stack: ["![truncated]", "![stack too deep]", "walk"], ms: 40, at: 100, ...main },
    ]),
  );
  assert.match(await hover(2, 0.5), /^\[exec and dynamic linking\] Time that the kernel/);
  assert.match(await hover(2, 0.9), /^\[stack too deep\] The outer frames/);
  assert.match(await hover(3, 0.9), /^walk app/);
  assert.deepEqual(await pixel("#top-track canvas", 0.3, 10), [0xc9, 0xcb, 0xcf, 255]);
});

test("the page switches between sample types", async () => {
  const types = ["objects/count", "change/bytes", "space/bytes"];
  const samples = [
    { stack: ["main", "many"], values: [900, -1, 1024] },
    { stack: ["main", "large"], values: [100, 1, 3072] },
  ];
  await open(pageOf(samples, { types }));
  assert.equal(await text(".fact"), "4.00 KiB space");
  assert.deepEqual(await list("Functions by self"), [
    "75.0% large 3.00 KiB",
    "25.0% many 1.00 KiB",
  ]);
  assert.deepEqual(await page.locator("#type option").allTextContents(), ["objects", "space"]);
  await page.selectOption("#type", "objects");
  assert.equal(await text(".fact"), "1,000 objects");
  assert.equal(await hover(2, 0.8), "many app Total 900 90.0% Self 900 90.0%");
  assert.equal(await viewer.fragmentWith("type"), "#type=objects");
});

test("a comparison shows what grew, shrank, vanished, or is only noise", async () => {
  const run = (weights) =>
    pprofFile(Object.entries(weights).map(([name, ms]) => ({ stack: ["main", name], ms })));
  const before = run({ "grows.isra.0": 200, shrinks: 400, steady: 300, old: 100 });
  const after = run({ "grows.constprop.1": 600, shrinks: 100, steady: 310 });
  await open(output("html", "diff", before, after));
  assert.equal(await text(".fact"), "1.00 s before | 1.01 s after");
  assert.deepEqual(await list("Grew by self"), ["×3.0 grows +400 ms"]);
  assert.deepEqual(await list("Shrank by self"), ["−75.0% shrinks −300 ms", "gone old −100 ms"]);
  assert.match(await hover(2, 0.6), /^steady Total 300 ms → 310 ms \+10\.0 ms noise/);
  const redness = async (fraction) => {
    const [red, , blue] = await frameColor(2, fraction);
    return Math.round((red - blue) / 100);
  };
  assert.ok((await redness(0.3)) > 0 && (await redness(0.6)) === 0 && (await redness(0.9)) < 0);

  await open(
    output(
      "html",
      "diff",
      "--normalize",
      before,
      run({ grows: 400, shrinks: 800, steady: 600, old: 200 }),
    ),
  );
  assert.equal(await text("#panel"), "No function changed by more than noise.");
});

test("a comparison names its sides, says how sound it is, and has the table's figures", async () => {
  const runs = (year, weightsOf) => {
    const folder = scratch("runs");
    mkdirSync(folder);
    for (let i = 0; i < 4; i++) {
      const samples = weightsOf(i).map(([stack, ms]) => ({ stack: stack.split(";"), ms }));
      const startUnixMs = Date.UTC(year, 5, 15, 12, i);
      renameSync(
        output("pb.gz", "report", pprofFile(samples, { startUnixMs })),
        `${folder}/${i}.pb.gz`,
      );
    }
    return folder;
  };
  const before = runs(2020, (i) => [
    ["main;parse", 1000 + i],
    ["main;parse;copy", 2000],
    ["main;jittery", 1000 + 900 * i],
  ]);
  const after = runs(2021, (i) => [
    ["main;parse", 3000 + i],
    ["main;parse;copy", 2000],
    ["main;jittery", 1800 + 900 * i],
  ]);
  await open(output("html", "diff", before, after), "#view=functions");

  const sides = await texts(".side");
  assert.match(
    sides[0],
    RegExp(`^Before: ${before} · .*2020.* · the mean of 4 runs · 21,406 samples$`),
  );
  assert.match(sides[1], RegExp(`^After: ${after} · .*2021`));
  const printed = stackbeat("diff", before, after).replace(/\s+/g, " ");
  const notes = await texts(".soundness");
  assert.ok(notes.length > 0 && notes.every((note) => printed.includes(note)), printed);

  assert.deepEqual((await rows()).slice(0, 2), [
    "+2.00 s ×3.0 +2.00 s +66.6% parse 1.00 s → 3.00 s",
    "+800 ms noise +800 ms noise jittery 2.35 s → 3.15 s",
  ]);
  assert.match(printed, /1.00 s 3.00 s .* parse .*noise.* jittery/);
});
