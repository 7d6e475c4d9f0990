// The profile, decoded in the order in which src/report/formats/html.c writes it.

import { Comparison } from "./comparison.js";
import { Reader } from "./reader.js";

/** The values of sb_frame_kind. */
export const Kind = { NATIVE: 0, JIT: 1, TRUNCATED: 2, UNSAMPLED: 3 };

/** Function 0 and node 0: what every stack starts from. */
export const ROOT = 0;

/**
 * @typedef {ReturnType<typeof readProfile>} Profile
 * @typedef {{ name: string, hue: number }} Module
 * @typedef {{ name: string, shortName: string, module: Module, kind: number }} Func
 * @typedef {{ path: string, lines: Map<number, string> }} SourceFile
 */

/** @param {Reader} reader */
function readSummary(reader) {
  return {
    title: reader.text(),
    weightName: reader.text(),
    unit: reader.text(),
    startUnixMs: reader.signed(),
    durationNs: reader.signed(),
    timeResolutionNs: reader.signed(),
    clock: reader.text(),
    samples: reader.signed(),
    truncatedSamples: reader.signed(),
    lostSamples: reader.number(),
    unsampledWeight: reader.signed(),
    requestedHz: Number(reader.text()),
    realHz: Number(reader.text()),
    comments: reader.list(() => reader.text()),
  };
}

/**
 * @param {Reader} reader
 * @param {Module[]} modules
 * @returns {Func}
 */
function readFunction(reader, modules) {
  const name = reader.text();
  const shortName = reader.text() || name;
  return { name, shortName, module: modules[reader.number()], kind: reader.number() };
}

/** @param {Reader} reader */
function readFiles(reader) {
  /** @type {Map<number, SourceFile>} */
  const files = new Map();
  for (let id = reader.number(); id; id = reader.number()) {
    const file = { path: reader.text(), lines: new Map() };
    for (let line = reader.number(); line; line = reader.number())
      file.lines.set(line, reader.text());
    files.set(id, file);
  }
  return files;
}

/**
 * A frame is a place in a function.
 * @param {Reader} reader
 */
function readFrames(reader) {
  const count = reader.number();
  const frames = {
    func: new Uint32Array(count),
    file: new Uint32Array(count),
    line: new Uint32Array(count),
    inlined: new Uint8Array(count),
  };
  for (let frame = ROOT + 1; frame < count; frame++) {
    frames.func[frame] = reader.number();
    frames.file[frame] = reader.number();
    frames.line[frame] = reader.number();
    frames.inlined[frame] = reader.number();
  }
  return frames;
}

/**
 * The tree of all stacks in preorder: the callees of a node, and theirs, follow it up to its `end`.
 * @param {Reader} reader
 * @param {Uint32Array} functionOfFrame
 */
function readNodes(reader, functionOfFrame) {
  const count = reader.number();
  const frame = new Uint32Array(count);
  const func = new Uint32Array(count);
  const parent = new Uint32Array(count);
  const end = new Uint32Array(count).fill(count);
  for (let node = 1; node < count; node++) {
    const code = reader.number();
    let caller = node - 1;
    for (let returns = code & 1 ? reader.number() : 0; returns > 0; returns--) {
      end[caller] = node;
      caller = parent[caller];
    }
    parent[node] = caller;
    frame[node] = code >>> 1;
    func[node] = functionOfFrame[code >>> 1];
  }
  return { count, frame, func, parent, end };
}

/**
 * A sample of time covers the stretch that ends at it, and a coarsened one the step that begins at
 * it. Any other is an instant.
 * @param {Reader} reader
 * @param {ReturnType<typeof readSummary>} summary
 */
function readSamples(reader, { unit, durationNs, timeResolutionNs }) {
  const count = reader.number();
  const timed = reader.number() === 1;
  const node = new Uint32Array(count);
  const labelSet = new Uint32Array(count);
  const weight = new Float64Array(count);
  const fromNs = new Float64Array(timed ? count : 0);
  const toNs = new Float64Array(timed ? count : 0);
  const nsPerWeight = unit === "nanoseconds" ? 1 : 0;
  let lastWeight = 0;
  let ns = 0;
  let endNs = Math.max(durationNs, 1000);
  for (let i = 0; i < count; i++) {
    node[i] = reader.number();
    labelSet[i] = reader.number();
    weight[i] = lastWeight += reader.signed();
    if (!timed) continue;
    ns += reader.signed() * 1000;
    const coarse = timeResolutionNs > 0 && ns % timeResolutionNs === 0;
    fromNs[i] = coarse ? ns : Math.max(0, ns - lastWeight * nsPerWeight);
    toNs[i] = coarse ? ns + timeResolutionNs : ns;
    if (toNs[i] >= endNs) endNs = toNs[i] + 1000;
  }
  return { count, timed, node, labelSet, weight, fromNs, toNs, endNs };
}

/** @param {string} data */
export function readProfile(data) {
  const reader = new Reader(data);
  const comparison = reader.number() ? new Comparison(reader) : null;
  const summary = readSummary(reader);
  const modules = reader.list(() => ({ name: reader.text(), hue: reader.number() }));
  const functions = reader.list(() => readFunction(reader, modules));
  const files = readFiles(reader);
  const frames = readFrames(reader);
  const labelSets = reader.list(
    () => new Map(reader.list(() => /** @type {const} */ ([reader.text(), reader.text()]))),
  );
  const blocked = Uint8Array.from(labelSets, (labels) => Number(labels.get("state") === "blocked"));
  const nodes = readNodes(reader, frames.func);
  const samples = readSamples(reader, summary);
  return { comparison, summary, functions, files, frames, labelSets, blocked, nodes, samples };
}
