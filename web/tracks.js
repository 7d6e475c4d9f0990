// What the timeline shows: the weight of each thread over time, in columns.

import { resetCanvas } from "./dom.js";
import { Kind, ROOT } from "./profile.js";
import { shareWithin } from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {object} Scene what all tracks share
 * @property {Profile} profile
 * @property {import("./weights.js").Span} span
 * @property {number} width
 * @property {Uint8Array} allowed by label set
 * @property {Uint8Array | null} marked by node
 * @typedef {Float64Array} Track the weight in each layer of the first column, then of the next
 */

/** From the bottom of a column to its top. */
const LAYERS = /** @type {const} */ (["marked", "running", "unsampled", "blocked", "excluded"]);
const [MARKED, RUNNING, UNSAMPLED, BLOCKED, EXCLUDED] = LAYERS.keys();

const COLUMN_PX = 2;

/**
 * The first and the end of the nodes of [unsampled] and its causes.
 * @param {Profile} profile
 */
function unsampledNodes({ nodes, functions }) {
  for (let node = ROOT + 1; node < nodes.count; node = nodes.end[node])
    if (functions[nodes.func[node]].kind === Kind.UNSAMPLED) return [node, nodes.end[node]];
  return [0, 0];
}

/**
 * Goes through the samples once.
 * @param {Scene} scene
 * @param {Uint32Array} trackOf by label set
 * @param {number} trackCount
 * @returns {Track[]}
 */
export function fillTracks({ profile, span, width, allowed, marked }, trackOf, trackCount) {
  const { count, node, labelSet, weight, fromNs, toNs } = profile.samples;
  const layerOf = profile.blocked.map((blocked, id) =>
    !allowed[id] ? EXCLUDED : blocked ? BLOCKED : RUNNING,
  );
  const [firstUnsampled, endUnsampled] = unsampledNodes(profile);
  const columns = Math.ceil(width / COLUMN_PX);
  const [start, end] = span;
  const columnsPerNs = width / COLUMN_PX / (end - start);
  const stride = LAYERS.length;
  const size = columns * stride;
  const cells = new Float64Array(trackCount * size);

  for (let i = 0; i < count; i++) {
    let layer = layerOf[labelSet[i]];
    if (layer === RUNNING && node[i] >= firstUnsampled && node[i] < endUnsampled) layer = UNSAMPLED;
    if (marked !== null && layer !== EXCLUDED && marked[node[i]]) layer = MARKED;
    const base = trackOf[labelSet[i]] * size + layer;
    const from = (fromNs[i] - start) * columnsPerNs;
    const to = (toNs[i] - start) * columnsPerNs;
    if (to < 0 || from >= columns) continue;

    const first = from > 0 ? from | 0 : 0;
    // In a profile large enough for speed to matter, nearly every sample is within one column.
    if (from >= 0 && to < first + 1) cells[base + first * stride] += weight[i];
    else
      for (let x = first; x <= to && x < columns; x++)
        cells[base + x * stride] += weight[i] * shareWithin(from, to, x, x + 1);
  }
  return Array.from({ length: trackCount }, (_, i) => cells.subarray(i * size, (i + 1) * size));
}

/**
 * Adds up tracks without their blocked time, which would hide the work.
 * @param {Track[]} tracks
 */
export function sumTracks(tracks) {
  const sum = new Float64Array(tracks[0].length);
  for (const track of tracks) for (let i = 0; i < sum.length; i++) sum[i] += track[i];
  for (let i = BLOCKED; i < sum.length; i += LAYERS.length) sum[i] = 0;
  return sum;
}

/**
 * The weight of a full column: all of one thread's time, or the busiest moment if that is more.
 * @param {Scene} scene
 * @param {Track} track
 * @param {boolean} isThread
 */
function fullWeight({ profile, span, width }, track, isThread) {
  let full = profile.type.unit === "nanoseconds" ? ((span[1] - span[0]) * COLUMN_PX) / width : 0;
  if (isThread && full) return full;
  for (let at = 0; at < track.length; at += LAYERS.length)
    full = Math.max(full, track[at + MARKED] + track[at + RUNNING] + track[at + EXCLUDED]);
  return full;
}

/**
 * @param {Scene} scene
 * @param {Track} track
 * @param {{ height: number, isThread: boolean, palette: import("./colors.js").Palette }} look
 */
export function drawTrack(scene, track, { height, isThread, palette }) {
  const canvas = document.createElement("canvas");
  const context = resetCanvas(canvas, scene.width, height);
  const pixelsPerWeight = height / fullWeight(scene, track, isThread);
  const tops = new Float64Array(track.length / LAYERS.length).fill(height);
  LAYERS.forEach((name, layer) => {
    context.fillStyle = palette.track[name];
    for (let x = 0; x < tops.length; x++) {
      const rise = Math.min(tops[x], track[x * LAYERS.length + layer] * pixelsPerWeight);
      if (rise > 0) context.fillRect(x * COLUMN_PX, (tops[x] -= rise), COLUMN_PX, rise);
    }
  });
  return canvas;
}
