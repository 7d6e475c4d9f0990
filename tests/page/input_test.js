// Odd and hostile profiles, real recordings, and the static flame graph.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { output, pprofFile, scratch, stackbeat } from "./files.js";
import * as viewer from "./viewer.js";

const { hover, list, open, page, press, read, text, texts, visit } = viewer;
afterEach(viewer.assertNoMishap);

/** Each name, and how it is shown if that differs. */
const HOSTILE = [
  ["</script><script>alert(1)</script>"],
  ["<!--<script>"],
  ["<img src=x onerror=alert(1)>"],
  ["]]></title></svg>"],
  [`"'; &amp; &lt; \\ @data@ \${x}`],
  ["__proto__"],
  ["größe 大小 🔥"],
  ["\x1b[31mred\r\n\ttab", "\\x1b[31mred\\x0d\\x0a\\x09tab"],
  ["a\uffffb", "a\ufffdb"],
];
const hostile = pprofFile(
  HOSTILE.map(([name], i) => ({
    stack: [`${name}@1`],
    ms: 20 - i,
    at: 50,
    thread: name,
    [name]: name,
  })),
  { file: scratch("<b>.c", "</script><img src=x>\n"), comments: [HOSTILE[0][0]] },
);
const shown = HOSTILE.map(([name, spelling]) => spelling ?? name);

/** Each frame of an SVG file: its title, and where the browser draws it. */
async function framesOf(path) {
  await visit(path);
  assert.equal(await page.locator("parsererror, script").count(), 0);
  return page.locator("svg svg").evaluateAll((frames) =>
    frames.map((frame) => ({
      title: frame.querySelector("title").textContent.split("\n"),
      x: frame.x.baseVal.value,
      width: frame.width.baseVal.value,
      fill: frame.querySelector("rect").getAttribute("fill"),
    })),
  );
}

test("hostile names stay text in the page", async () => {
  await open(output("html", "report", "--source", hostile));
  const titles = await page
    .locator("#panel .name[title]")
    .evaluateAll((names) => names.map((name) => name.title));
  assert.deepEqual(titles, shown);
  assert.deepEqual((await texts("#threads .name")).slice(0, 5), shown.slice(0, 5));
  assert.deepEqual((await texts(".menu-button")).sort(), ["thread", ...shown].sort());
  assert.ok((await hover(1, 0.05)).includes(shown[0]));
  await press("ArrowDown", "?");
  assert.equal(await text(".code"), "</script><img src=x>");
  assert.equal(await text("#comments p"), shown[0]);
  assert.equal(await page.locator("img, script:not([type=module])").count(), 0);
});

test("hostile names stay text in the picture", async () => {
  const frames = await framesOf(output("svg", "report", hostile));
  assert.deepEqual(
    frames.map(({ title }) => title[0]),
    ["all", ...shown],
  );
});

test("invalid UTF-8 is spelled out", async () => {
  const folded = scratch("folded", Buffer.from("main;bad\xff\xc3 3\n", "latin1"));
  await open(output("html", "report", folded));
  assert.deepEqual(await list("Functions by self"), ["100% bad\\xff\\xc3 3"]);
  assert.equal((await framesOf(output("svg", "report", folded)))[2].title[0], "bad\\xff\\xc3");
});

test("the security policy stops requests and foreign scripts", async () => {
  await open(output("html", "report", hostile));
  // Each would succeed without the policy, and none names a host.
  const outcomes = await page.evaluate(async () => {
    const violation = new Promise((resolve) =>
      addEventListener("securitypolicyviolation", resolve),
    );
    const script = Object.assign(document.createElement("script"), { text: "window.ran = true" });
    document.body.append(script);
    const fetched = await fetch("data:,x").then(
      () => true,
      () => false,
    );
    await violation;
    return { fetched, ran: "ran" in window };
  });
  assert.deepEqual(outcomes, { fetched: false, ran: false });
  for (const message of viewer.mishaps.splice(0)) assert.match(message, /Content.Security.Policy/);
});

test("a profile without times, labels or samples has none of their controls", async () => {
  await open(output("html", "report", scratch("folded", "a;b 1234567\n")));
  assert.equal(await text(".fact"), "1,234,567 samples");
  assert.equal(await page.locator("#timeline:visible, .menu-button").count(), 0);

  const empty = pprofFile([]);
  await open(output("html", "report", empty));
  await press("ArrowDown", "Enter", "n", "2", "3", "ArrowDown");
  assert.equal(await text("#notice:visible"), "This profile has no samples.");
  assert.equal((await framesOf(output("svg", "report", empty))).length, 1);
});

test("recursion thousands deep can be scrolled to its end", async () => {
  const folded = scratch("folded", `${"a;b;".repeat(1500)}leaf 5\n`);
  await open(output("html", "report", folded));
  await page.waitForFunction(() => {
    const flame = document.getElementById("flame");
    flame.scrollTop = flame.scrollHeight;
    return flame.scrollHeight > 3001 * 19;
  });
  await page
    .locator("#flame")
    .hover({ position: { x: 50, y: (await page.locator("#flame").boundingBox()).height - 5 } });
  assert.match(await text("#tooltip"), /^leaf Total 5 100%/);
});

test("a large profile fills the side panel too, and its table scrolls to the last row", async () => {
  const callees = "a;b;c;d;e;f;g;h;i;j";
  const lines = Array.from({ length: 10_000 }, (_, i) => `f${i};${callees} ${i + 1}\n`);
  await open(output("html", "report", scratch("folded", lines.join(""))));
  assert.deepEqual(await list("Functions by self"), ["100% j 50,005,000"]);
  await press("3", "End");
  assert.equal(await text("[aria-selected=true]"), "0 0% 1 <0.1% f0");
});

test("a file that was cut short says so", async () => {
  const whole = read(output("html", "report", hostile));
  await visit(scratch("html", whole.slice(0, whole.indexOf('type="text/plain">') + 99)));
  assert.match(await page.textContent("#notice"), /needs .* a complete file/);
});

test("negative weights are refused, and the old file stays", () => {
  const negative = pprofFile([{ stack: ["main"], ms: -5 }]);
  for (const extension of ["html", "svg"]) {
    const path = scratch(extension, "old");
    assert.throws(() => stackbeat("report", "-o", path, negative), /negative values/);
    assert.equal(read(path), "old");
  }
});

test("the page of a real recording agrees with its folded stacks", async () => {
  const folded = scratch("folded");
  const script = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
  await open(output("html", "record", "-o", folded, "--", "sh", "-c", script));
  const lines = read(folded).trim().split("\n");
  const sum = (lines) => lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  const expected =
    (100 * sum(lines.filter((line) => line.includes("__libc_start_main")))) / sum(lines);

  await page.fill("#search", "__libc_start_main");
  const matched = parseFloat((await text("#matched")).replace(">", ""));
  assert.ok(matched > 50 && Math.abs(matched - expected) < 5, `${matched} is not ${expected}`);
  assert.match(await text("#health"), /(timer|perf) clock/);
  assert.match(await text("#top-track"), /^sh \d+/);
});

test("the picture's frames are as wide as their weight", async () => {
  const samples = [
    { stack: ["main", "work > step"], ms: 250, state: "running" },
    { stack: ["main", "libc.so.6!read"], ms: 750, state: "blocked" },
  ];
  const frames = await framesOf(output("svg", "report", pprofFile(samples, { kind: "wall" })));
  assert.deepEqual(
    frames.map(({ title, x, width }) => [title.join("|"), x, width]),
    [
      ["all|1.00 s, 100.0%, 750 ms blocked", 10, 1179],
      ["main|app|1.00 s, 100.0%, 750 ms blocked", 10, 1179],
      ["read|libc.so.6|750 ms, 75.0%, 750 ms blocked", 10, 884],
      ["work|app|250 ms, 25.0%", 895, 294],
      ["step (inlined)|app|250 ms, 25.0%", 895, 294],
    ],
  );
});

test("the differential picture is red, blue, or grey within noise", async () => {
  const before = scratch("folded", "up 100\ndown 300\nsame 200\n");
  const after = scratch("folded", "up 500\nsame 210\n");
  const frames = (await framesOf(output("svg", "diff", before, after))).slice(1);
  const tint = (fill) => {
    const redness = parseInt(fill.slice(1, 3), 16) - parseInt(fill.slice(5), 16);
    return Math.abs(redness) < 20 ? "grey" : redness > 0 ? "red" : "blue";
  };
  assert.deepEqual(
    frames.map(({ title, fill }) => [...title, tint(fill)]),
    [
      ["up", "100 before, 500 after", "red"],
      ["same", "200 before, 210 after, within noise", "grey"],
      ["down", "300 before, 0 after", "blue"],
    ],
  );
});
