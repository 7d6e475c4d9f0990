// What the timeline shows: the weight of each thread over time, one column a pixel.

import { resetCanvas } from "./dom.js";
import { isBlocked } from "./facets.js";
import { shareWithin } from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./weights.js").Span} Span
 * @typedef {object} Track
 * @property {import("./facets.js").Option | null} thread null for all threads together
 * @property {Uint32Array} samples
 * @typedef {object} Scene what all tracks share
 * @property {Profile} profile
 * @property {Span} span
 * @property {number} width
 * @property {Uint8Array} layerOf by label set
 * @property {Uint8Array | null} marked by node
 */

/** From the bottom of a column to its top. */
const LAYERS = /** @type {const} */ (["marked", "running", "blocked", "excluded"]);

/**
 * All threads together, and each thread, the busiest first.
 * @param {Profile} profile
 * @param {import("./facets.js").Facet} threads
 * @returns {{ all: Track, each: Track[] }}
 */
export function findTracks({ samples: { count, labelSet } }, threads) {
  const options = threads.options.toSorted((a, b) => b.running - a.running);
  const indexOf = new Map(options.map((option, index) => [option, index]));
  const trackOf = Uint32Array.from(threads.optionOf, (option) => indexOf.get(option) ?? 0);

  // A counting sort by track. Each entry of `next` moves from its track's start to its end.
  const next = new Uint32Array(options.length + 1);
  for (let i = 0; i < count; i++) next[trackOf[labelSet[i]] + 1]++;
  for (let track = 1; track < next.length; track++) next[track] += next[track - 1];
  const order = new Uint32Array(count);
  for (let i = 0; i < count; i++) order[next[trackOf[labelSet[i]]]++] = i;

  return {
    all: { thread: null, samples: order },
    each: options.map((thread, i) => ({ thread, samples: order.subarray(next[i - 1], next[i]) })),
  };
}

/**
 * @param {Profile} profile
 * @param {Span} span
 * @param {number} width
 * @param {Uint8Array} allowed by label set
 * @param {Uint8Array | null} marked by node
 * @returns {Scene}
 */
export function makeScene(profile, span, width, allowed, marked) {
  const layerOf = Uint8Array.from(profile.labelSets, (labels, id) =>
    LAYERS.indexOf(!allowed[id] ? "excluded" : isBlocked(labels) ? "blocked" : "running"),
  );
  return { profile, span, width, layerOf, marked };
}

/**
 * The weight in each layer of each column.
 * @param {Scene} scene
 * @param {Track} track
 */
function fillColumns({ profile, span, width, layerOf, marked }, { samples }) {
  const { node, labelSet, weight, fromNs, toNs } = profile.samples;
  const columns = new Float64Array(width * LAYERS.length);
  const pixelsPerNs = width / (span[1] - span[0]);

  const excluded = LAYERS.indexOf("excluded");

  for (let i = 0; i < samples.length; i++) {
    const sample = samples[i];
    let layer = layerOf[labelSet[sample]];
    if (marked && layer !== excluded && marked[node[sample]]) layer = 0;
    const from = (fromNs[sample] - span[0]) * pixelsPerNs;
    const to = (toNs[sample] - span[0]) * pixelsPerNs;
    for (let x = Math.max(0, Math.floor(from)); x <= to && x < width; x++)
      columns[x * LAYERS.length + layer] += weight[sample] * shareWithin(from, to, x, x + 1);
  }
  return columns;
}

/**
 * A thread's full height is all of its time. That of all threads is their busiest moment, and
 * leaves out blocked time, which would hide the work.
 * @param {Scene} scene
 * @param {Track} track
 * @param {number} height
 * @param {import("./colors.js").Palette} palette
 */
export function drawTrack(scene, track, height, palette) {
  const { profile, span, width } = scene;
  const columns = fillColumns(scene, track);
  let full = profile.summary.unit === "nanoseconds" ? (span[1] - span[0]) / width : 0;
  if (!track.thread || !full) {
    for (let at = 0; at < columns.length; at += LAYERS.length) {
      columns[at + LAYERS.indexOf("blocked")] = 0;
      full = Math.max(
        full,
        columns.subarray(at, at + LAYERS.length).reduce((a, b) => a + b),
      );
    }
  }

  const canvas = document.createElement("canvas");
  const context = resetCanvas(canvas, width, height);
  const levels = new Float64Array(width);
  LAYERS.forEach((name, layer) => {
    context.fillStyle = palette.track[name];
    for (let x = 0; x < width; x++) {
      const rise = Math.min(
        height - levels[x],
        (height * columns[x * LAYERS.length + layer]) / full,
      );
      if (rise > 0) context.fillRect(x, height - (levels[x] += rise), 1, rise);
    }
  });
  return canvas;
}
