// Times a profile viewer in headless Chromium, and prints milliseconds as JSON.
// usage: time_viewer.js page REPORT.html | first-draw REPORT.html | speedscope PROFILE

import { pathToFileURL } from "node:url";
import { launchChromium } from "../../tests/page/chromium.js";
import { FRAME_ROW_PX } from "../../web/flame_paint.js";

const SPEEDSCOPE = "../../node_modules/speedscope/dist/release/index.html";

/** Runs in the browser, before the viewer. Both viewers label their frames on a 2D canvas. */
function installProbes() {
  const onScreen = () =>
    new Promise((resolve) =>
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))),
    );
  const canvas = CanvasRenderingContext2D.prototype;
  const { fillText } = canvas;

  window.firstDraw = new Promise((resolve) => {
    canvas.fillText = function (text, ...rest) {
      if (text.includes("method")) {
        canvas.fillText = fillText;
        resolve(onScreen());
      }
      fillText.call(this, text, ...rest);
    };
  });
  window.settled = async () => {
    while (document.body.ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve));
    return onScreen();
  };
  /** @param {Event} event */
  const timeResponse = ({ timeStamp }) => {
    window.started = timeStamp;
    window.response = onScreen()
      .then(window.settled)
      .then((end) => end - timeStamp);
  };
  for (const type of ["click", "input", "change"]) addEventListener(type, timeResponse, true);
}

/**
 * From choosing the file, so speedscope's own loading is not held against it.
 * @param {import("playwright-core").Page} page
 * @param {string} path
 */
async function timeSpeedscope(page, path) {
  await page.goto(new URL(SPEEDSCOPE, import.meta.url).href);
  await page.setInputFiles("input[type=file]", path);
  return { draw: await page.evaluate(async () => (await window.firstDraw) - window.started) };
}

/**
 * From the start of navigation.
 * @param {import("playwright-core").Page} page
 * @param {string} path
 */
async function timeFirstDraw(page, path) {
  await page.goto(pathToFileURL(path).href);
  return { draw: await page.evaluate(() => window.firstDraw) };
}

/**
 * The slowest of several zooms, searches and changes of view, from the event until the graph, the side panel and
 * the timeline are all on screen.
 * @param {import("playwright-core").Page} page
 * @param {string} path
 */
async function timePage(page, path) {
  const { draw } = await timeFirstDraw(page, path);
  const response = () => page.evaluate(() => window.response);
  const times = { draw, zoom: 0, search: 0, view: 0 };

  await page.evaluate(() => window.settled());
  const { x, y } = await page.locator("#flame-canvas").boundingBox();
  for (const depth of [2, 4, 6, 3, 0]) {
    await page.mouse.click(x + 1, y + (depth + 0.5) * FRAME_ROW_PX);
    times.zoom = Math.max(times.zoom, await response());
  }
  for (const search of [
    "m",
    "method_1",
    "Class9\\d+::",
    "space_(1|2)::.*7$",
    "(\\w+_?)+alloc",
    "absent",
  ]) {
    await page.fill("#search", search);
    times.search = Math.max(times.search, await response());
  }
  await page.fill("#search", "");
  for (const button of ["#show-breakdown", "#splits [value=module]", "#show-source"]) {
    await page.click(button);
    times.view = Math.max(times.view, await response());
  }
  return times;
}

const [mode, path] = process.argv.slice(2);
const measure = { page: timePage, "first-draw": timeFirstDraw, speedscope: timeSpeedscope }[mode];
// speedscope needs WebGL, which a machine with no GPU must emulate.
const browser = await launchChromium("--enable-unsafe-swiftshader");
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(300_000);
  await page.addInitScript(installProbes);
  console.log(JSON.stringify(await measure(page, path)));
} finally {
  await browser.close();
}
