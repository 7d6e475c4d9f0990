// The colours on canvases. Each module's hue comes with the profile.

import { GREW_HUE, SHRANK_HUE } from "./comparison.js";
import { hashText } from "./format.js";
import { Kind, ROOT } from "./profile.js";

/**
 * @typedef {typeof LIGHT} Palette
 * @typedef {import("./profile.js").Profile} Profile
 */

const LIGHT = {
  text: "#1b1d21",
  quietText: "#70757e",
  saturation: 78,
  lightness: 75,
  inlinedShift: 11,
  fadedLightness: 92,
  changeLightness: [90, 66],
  neutral: "#d9dce1",
  narrow: "#e3e5e9",
  truncated: "#f6b3b3",
  blocked: "#f4f5f7b8",
  stripe: "#1b1d2126",
  match: "#ee8df0",
  jitLine: "#2c8a3c",
  outline: "#1b1d21",
  track: {
    marked: "#cd3fd2",
    running: "#ef9a43",
    blocked: "#c4d2e6",
    unsampled: "#c9cbcf",
    excluded: "#eceef1",
  },
};

/** @type {Palette} */
const DARK = {
  text: "#f3f4f6",
  quietText: "#9298a3",
  saturation: 46,
  lightness: 39,
  inlinedShift: -12,
  fadedLightness: 17,
  changeLightness: [21, 42],
  neutral: "#3a3f48",
  narrow: "#2c3037",
  truncated: "#7d2a2e",
  blocked: "#23262cb8",
  stripe: "#ffffff24",
  match: "#a02fa6",
  jitLine: "#74d684",
  outline: "#ffffff",
  track: {
    marked: "#dd66e2",
    running: "#cf8537",
    blocked: "#39475e",
    unsampled: "#4a4d53",
    excluded: "#24272d",
  },
};

/** @param {boolean} dark */
export function paletteFor(dark) {
  return dark ? DARK : LIGHT;
}

/**
 * At one lightness, blue looks darker than yellow; this evens them out.
 * @param {Palette} palette
 * @param {number} hue
 */
export function hueColor({ saturation, lightness }, hue, lighter = 0) {
  const blueness = Math.cos(((hue - 250) * Math.PI) / 180);
  return `hsl(${hue} ${saturation}% ${lightness + lighter + 5 * blueness}%)`;
}

/**
 * Functions of a module differ a little, so that neighbours stand apart.
 * @param {Palette} palette
 * @param {Profile} profile
 * @param {number} id
 * @param {{ inlined?: boolean, faded?: boolean }} look
 */
export function functionColor(palette, profile, id, { inlined, faded } = {}) {
  const { kind, module, shortName } = profile.functions[id];
  if (id === ROOT || kind === Kind.UNSAMPLED || kind === Kind.HIDDEN)
    return faded ? palette.narrow : palette.neutral;
  if (kind === Kind.TRUNCATED) return palette.truncated;
  const hash = hashText(shortName);
  const hue = module.hue + (hash % 13) - 6;
  if (faded) return `hsl(${hue} ${palette.saturation / 2}% ${palette.fadedLightness}%)`;
  return hueColor(palette, hue, ((hash >>> 8) % 7) - 3 + (inlined ? palette.inlinedShift : 0));
}

/**
 * The greater the change beside the weight, the stronger the colour.
 * @param {Palette} palette
 * @param {import("./comparison.js").Comparison} comparison
 * @param {import("./comparison.js").Pair} pair
 * @param {boolean} faded
 */
export function changeColor(palette, comparison, pair, faded = false) {
  const { change, isNoise } = comparison.judge(pair);
  if (isNoise) return faded ? palette.narrow : palette.neutral;
  const [weakest, strongest] = palette.changeLightness;
  const strength = faded ? 0 : Math.sqrt(Math.abs(change) / pair.total);
  const lightness = weakest + (strongest - weakest) * strength;
  return `hsl(${change > 0 ? GREW_HUE : SHRANK_HUE} ${palette.saturation}% ${lightness}%)`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 */
export function stripes(context, color) {
  const size = 7;
  const tile = new OffscreenCanvas(size, size);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = color;
  for (let i = 0; i < size; i++) pen.fillRect(i, size - 1 - i, 1, 1);
  return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}
