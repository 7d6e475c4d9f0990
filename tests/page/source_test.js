// Lines of source, instructions, and the side panel in a small window.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { afterEach, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { output, pageOf, pprofFile, scratch } from "./files.js";
import * as viewer from "./viewer.js";

const { click, isInView, list, open, page, press, read, resize, text, texts } = viewer;
afterEach(viewer.assertNoMishap);

const LONG_LINE = "total += weight_of(rows[index], options->scale) * correction(index);";
const SOURCE = Array.from({ length: 400 }, (_, i) =>
  i + 1 === 390 ? `\t${LONG_LINE}\r\n` : `\tstatement_${i + 1}();\r\n`,
).join("");
const listed = () => texts("#source-lines tr:has(td)");

function recording(samples) {
  const file = scratch("c", SOURCE);
  return { file, profile: pprofFile(samples, { file, startUnixMs: Date.now() + 1 }) };
}

const PARSING = [
  { stack: ["main", "parse@10", "memcpy"], ms: 300 },
  { stack: ["main", "parse@12"], ms: 100 },
];

test("hot lines have their text only with --source, and only nearby lines", async () => {
  const { profile } = recording(PARSING);
  const without = output("html", "report", profile);
  await open(without, "#view=source");
  assert.deepEqual(await listed(), ["75.0% 300 ms 10", "25.0% 25.0% 100 ms 12"]);
  assert.doesNotMatch(read(without), /statement_/);

  const withSource = output("html", "report", "--source", profile);
  await open(withSource, "#view=source");
  assert.deepEqual((await listed()).slice(1, 5), [
    "9 statement_9();",
    "75.0% 300 ms 10 statement_10();",
    "11 statement_11();",
    "25.0% 25.0% 100 ms 12 statement_12();",
  ]);
  assert.equal(await text("#source-lines .warning"), "");
  assert.doesNotMatch(read(withSource), /statement_(7|15|37)\(/);
});

test("a source file that was edited after the recording has a warning", async () => {
  const { file, profile } = recording(PARSING);
  // The kernel dates files by a clock that can be a tick behind.
  await setTimeout(30);
  writeFileSync(file, `// A new first line.\n${SOURCE}`);
  await open(output("html", "report", "--source", profile));
  await click(2, 0.5);
  assert.match(await text("#panel .warning"), /changed after the recording/);
  await press("5");
  assert.match(await text("#source-lines .warning"), /changed after the recording/);
});

test("in a small window the hottest line is in view, whole and with its time", async (t) => {
  await resize(t, 1024, 640);
  const cold = Array.from({ length: 55 }, (_, i) => ({ stack: [`sum@${7 * i + 1}`], ms: 2 }));
  const { profile } = recording([...cold, { stack: ["sum@390"], ms: 890 }]);
  await open(output("html", "report", "--source", profile));
  await click(1, 0.5);
  assert.match((await list("Hottest lines"))[0], /^89.0% \d+.c:390 890 ms total \+= .*\(index\);$/);
  const code = page.locator("#panel .code").first();
  assert.ok(await isInView("#panel .code >> nth=0"));
  assert.ok(
    await code.evaluate(
      (line) => line.scrollWidth <= line.clientWidth && line.scrollHeight <= line.clientHeight,
    ),
  );

  await code.click();
  assert.equal(await text("#source-lines .hottest"), `89.0% 89.0% 890 ms 390 ${LONG_LINE}`);
  assert.ok(await isInView("#source-lines .hottest"));
});

test("in a small window the part of a name that differs is in view", async (t) => {
  await resize(t, 1024, 640);
  const names = [
    ["libLLVM-14-with-a-long-name.so.1+0x", "1a2b3c", "4d5e6f"],
    ["a_very_long_name_that_the_compiler_has_made_up.isra.", "17", "28"],
    ["std::unordered_map<std::string, std::vector<", "Row> >::find", "Cell> >::find"],
  ];
  const all = names.flatMap(([start, ...ends]) => ends.map((end) => start + end));
  await open(pageOf(all.map((name, i) => ({ stack: [name], ms: 10 - i }))));
  // The characters that are not cut off by the element that holds them.
  const visible = await page.locator("#panel .name[title]").evaluateAll((names) =>
    names.map((name) => {
      const walker = document.createTreeWalker(name, NodeFilter.SHOW_TEXT);
      let text = "";
      while (walker.nextNode()) {
        const node = walker.currentNode;
        const boxes = [name, node.parentElement.closest("span")].map((element) =>
          element.getBoundingClientRect(),
        );
        for (let i = 0; i < node.length; i++) {
          const range = new Range();
          range.setStart(node, i);
          range.setEnd(node, i + 1);
          const { left, right } = range.getBoundingClientRect();
          if (boxes.every((box) => left > box.left - 1 && right < box.right + 1))
            text += node.data[i];
        }
      }
      return text;
    }),
  );
  ["1a2b3c", "4d5e6f", "17", "28", "Row", "Cell"].forEach((part, i) =>
    assert.ok(visible[i].includes(part), visible[i]),
  );
});

const SPINNER = `#include <time.h>
static volatile unsigned long sink;
static inline __attribute__((always_inline)) void stir(void) { sink = sink * 31 + 7; }
__attribute__((noinline)) static void spin(void)
{
    for (int i = 0; i < 1000000; i++)
        stir();
}
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        spin();
}
`;

test("instructions are beside the source, unless the binary has changed", async () => {
  const [source, program] = [scratch("c", SPINNER), scratch("bin")];
  const compile = (level) =>
    execFileSync("cc", [level, "-g", "-Wl,--build-id", source, "-o", program]);
  compile("-O1");
  const profile = output("pb.gz", "record", "--", program);
  const showFunction = async (name) => {
    await page.fill("#search", `^${name}$`);
    assert.equal(await text("#source-title"), name);
  };
  const sumOfSelf = async (pane) =>
    (await texts(`${pane} tr:not(.foreign) td:first-child`)).reduce(
      (sum, share) => sum + (parseFloat(share.replace(/[<>]/, "")) || 0),
      0,
    );

  await open(output("html", "report", "--source", profile), "#view=source");
  await showFunction("stir");
  assert.equal(await text("#assembly .listing-title"), "Instructions, inlined into spin");
  const [lines, instructions] = [await sumOfSelf("#source-lines"), await sumOfSelf("#assembly")];
  assert.ok(lines > 0 && Math.abs(lines - instructions) < 1, `${lines} is not ${instructions}`);
  assert.match(await text("#assembly .origin"), /\.c:3 static inline/);

  await showFunction("spin");
  await page.click("#assembly .link:has-text('↑')");
  assert.match(await text("#assembly .marked.jump-target .line"), /^[\da-f]+$/);
  await showFunction("main");
  await page.click("#source-lines .hottest");
  assert.match(await text("#assembly .marked"), /(callq?|bl) .* spin/);

  compile("-O2");
  await open(output("html", "report", "--source", profile), "#view=source&search=stir");
  assert.match(await text("#assembly .warning"), /changed/);
  assert.equal(await page.locator("#assembly tr").count(), 0);
});
