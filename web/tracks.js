// What the timeline shows: the weight of each thread over time, in columns.

import { resetCanvas } from "./dom.js";
import { NO_THREAD, isBlocked } from "./facets.js";
import { Kind } from "./profile.js";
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
 * @property {number} unsampled that function, or -1
 */

/** From the bottom of a column to its top. */
const LAYERS = /** @type {const} */ (["marked", "running", "unsampled", "blocked", "excluded"]);
const [MARKED, RUNNING, UNSAMPLED, BLOCKED, EXCLUDED] = LAYERS.keys();

const COLUMN_PX = 2;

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
    each: options
      .map((thread, i) => ({ thread, samples: order.subarray(next[i - 1], next[i]) }))
      .filter(({ thread }) => thread.key !== NO_THREAD),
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
    !allowed[id] ? EXCLUDED : isBlocked(labels) ? BLOCKED : RUNNING,
  );
  const unsampled = profile.functions.findIndex(({ kind }) => kind === Kind.UNSAMPLED);
  return { profile, span, width, layerOf, marked, unsampled };
}

/**
 * The weight in each layer of each column.
 * @param {Scene} scene
 * @param {Track} track
 */
function fillColumns({ profile, span, width, layerOf, marked, unsampled }, { samples }) {
  const { node, labelSet, weight, fromNs, toNs } = profile.samples;
  const count = Math.ceil(width / COLUMN_PX);
  const layers = LAYERS.map(() => new Float64Array(count));
  const columnsPerNs = width / COLUMN_PX / (span[1] - span[0]);

  for (let i = 0; i < samples.length; i++) {
    const sample = samples[i];
    let layer = layerOf[labelSet[sample]];
    if (layer !== EXCLUDED && marked?.[node[sample]]) layer = MARKED;
    else if (layer === RUNNING && unsampled >= 0 && profile.nodes.func[node[sample]] === unsampled)
      layer = UNSAMPLED;
    const from = (fromNs[sample] - span[0]) * columnsPerNs;
    const to = (toNs[sample] - span[0]) * columnsPerNs;
    for (let x = Math.max(0, Math.floor(from)); x <= to && x < count; x++)
      layers[layer][x] += weight[sample] * shareWithin(from, to, x, x + 1);
  }
  return layers;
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
  const layers = fillColumns(scene, track);
  const levels = new Float64Array(layers[0].length);
  let full = profile.summary.unit === "nanoseconds" ? ((span[1] - span[0]) * COLUMN_PX) / width : 0;
  if (!track.thread || !full) {
    layers[BLOCKED].fill(0);
    for (let x = 0; x < levels.length; x++)
      full = Math.max(full, layers[MARKED][x] + layers[RUNNING][x] + layers[EXCLUDED][x]);
  }

  const canvas = document.createElement("canvas");
  const context = resetCanvas(canvas, width, height);
  layers.forEach((weights, layer) => {
    context.fillStyle = palette.track[LAYERS[layer]];
    weights.forEach((weight, x) => {
      const rise = Math.min(height - levels[x], (height * weight) / full);
      if (rise > 0) context.fillRect(x * COLUMN_PX, height - (levels[x] += rise), COLUMN_PX, rise);
    });
  });
  return canvas;
}
