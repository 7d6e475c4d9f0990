// Uses a report in the browser as a reader would.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { FRAME_ROW_PX } from "../../web/flame_paint.js";
import { launchChromium } from "./chromium.js";
import { launchFirefox } from "./firefox.js";

const WINDOW = { width: 1300, height: 800 };

export const inFirefox = process.env.PAGE_BROWSER === "firefox";
const browser = await (inFirefox ? launchFirefox() : launchChromium("--disable-gpu"));
// One tab serves all tests, as starting a renderer costs more than any of them.
export const page = await browser.newPage({ viewport: WINDOW });
page.setDefaultTimeout(20_000);
after(() => browser.close());

/** Script errors, messages (a blocked request is one), dialogs, and requests for other files. */
export const mishaps = [];
page.on("pageerror", (error) => mishaps.push(error.message));
page.on("console", (message) => message.type() === "error" && mishaps.push(message.text()));
page.on("dialog", (dialog) => (mishaps.push(dialog.message()), dialog.dismiss()));
page.on("request", (request) => request.isNavigationRequest() || mishaps.push(request.url()));

export function assertNoMishap() {
  assert.deepEqual(mishaps.splice(0), []);
}

export function read(path) {
  return readFileSync(path, "utf8");
}

export function settled() {
  return page.waitForFunction(() => document.body.ariaBusy === "false");
}

let visits = 0;

/** The query is new each time, or the browser would only move to the fragment. */
export async function visit(path, fragment = "") {
  await page.goto(`${pathToFileURL(path)}?${++visits}${fragment}`);
}

export async function open(path, fragment = "") {
  await visit(path, fragment);
  assertNoMishap();
  await settled();
}

/** The text of each match, with white space squeezed. */
export async function texts(selector) {
  await settled();
  const found = await page.locator(selector).allInnerTexts();
  return found.map((text) => text.replace(/\s+/g, " ").trim());
}

export async function text(selector) {
  return (await texts(selector)).join(" | ");
}

/** The rows of a list in the side panel. */
export function list(title) {
  return texts(`section[aria-label="${title}"] .row`);
}

/** The rows of the table. */
export function rows() {
  return texts("#table-rows .table-row");
}

/** The rows of a filter's menu. */
export async function menu(facet) {
  await page.click(`.menu-button:text-matches("^${facet}")`);
  const options = await texts(".menu:visible label");
  await press("Escape");
  return options;
}

/** Ticks an option in a filter's menu. */
export async function choose(facet, option) {
  await page.click(`.menu-button:text-matches("^${facet}")`);
  await page.click(`.menu:visible .name[title="${option}"]`);
  await press("Escape");
  return text("#shown");
}

/** Whether the middle of an element shows, so that a click there would reach it. */
export async function isInView(selector) {
  await settled();
  return page.locator(selector).evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
}

/** The URL's fragment, once it has this in it. */
export async function fragmentWith(part) {
  await page.waitForFunction((part) => location.hash.includes(part), part);
  return page.evaluate(() => location.hash);
}

/** For one test. */
export async function resize(test, width, height) {
  test.after(() => page.setViewportSize(WINDOW));
  await page.setViewportSize({ width, height });
}

export async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The middle of a row of the graph, at a fraction of its width. */
async function pointAt(depth, fraction) {
  const { x, y, width } = await page.locator("#flame-canvas").boundingBox();
  return [x + width * fraction, y + (depth + 0.5) * FRAME_ROW_PX];
}

export async function hover(depth, fraction) {
  await page.mouse.move(...(await pointAt(depth, fraction)));
  return text("#tooltip:visible");
}

export async function click(depth, fraction) {
  await page.mouse.click(...(await pointAt(depth, fraction)));
}

export async function doubleClick(depth, fraction) {
  const [clientX, clientY] = await pointAt(depth, fraction);
  if (!inFirefox) return page.mouse.dblclick(clientX, clientY);
  // Firefox's driver counts every click as a first one.
  await page.mouse.click(clientX, clientY);
  await page.dispatchEvent("#flame-canvas", "click", { clientX, clientY, detail: 2 });
}

/** Red, green, blue and alpha at a fraction of a canvas's width, so many pixels from its top. */
export async function pixel(selector, fraction, y) {
  await settled();
  return page
    .locator(selector)
    .evaluate(
      (canvas, at) => [
        ...canvas.getContext("2d").getImageData(canvas.width * at[0], at[1], 1, 1).data,
      ],
      [fraction, y],
    );
}

/** Above the text. */
export function frameColor(depth, fraction) {
  return pixel("#flame-canvas", fraction, depth * FRAME_ROW_PX + 2);
}

/** Drags along the timeline between two fractions of its width. */
export async function drag(from, to) {
  const { x, y, width } = await page.locator("#axis").boundingBox();
  await page.mouse.move(x + width * from, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + 30, { steps: 2 });
  await page.mouse.up();
}
