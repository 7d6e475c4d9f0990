// Self and total weights of functions, callers, callees and lines. A stack counts once towards a
// total, however often recursion repeats the function, call or line in it.

import { ROOT } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {{ key: number, self: number, total: number, selfPart: number, part: number }} Entry
 */

class Tally {
  /** @type {Entry[] | undefined} */
  #entries;
  /** @type {{ self?: Entry[], total?: Entry[] }} */
  #ranked = {};

  /**
   * @param {Profile} profile
   * @param {Weights} weights
   * @param {number} keyCount
   */
  constructor(profile, weights, keyCount) {
    this.end = profile.nodes.end;
    this.weights = weights;
    this.self = new Float64Array(keyCount);
    this.total = new Float64Array(keyCount);
    this.selfPart = new Float64Array(keyCount);
    this.part = new Float64Array(keyCount);
    this.countedUntil = new Uint32Array(keyCount);
  }

  /**
   * A node must be added before the nodes below it.
   * @param {number} key
   * @param {number} node
   */
  add(key, node) {
    const { self, total, part } = this.weights;
    this.self[key] += self[node];
    if (part) this.selfPart[key] += part.self[node];
    if (node < this.countedUntil[key]) return;
    this.countedUntil[key] = this.end[node];
    this.total[key] += total[node];
    if (part) this.part[key] += part.total[node];
  }

  /**
   * @param {number} key
   * @returns {Entry}
   */
  entry(key) {
    const { self, total, selfPart, part } = this;
    return { key, self: self[key], total: total[key], selfPart: selfPart[key], part: part[key] };
  }

  /** Those that have weight. Call it only after the last add(). */
  entries() {
    if (this.#entries) return this.#entries;
    this.#entries = [];
    for (let key = 0; key < this.total.length; key++)
      if (this.total[key] > 0) this.#entries.push(this.entry(key));
    return this.#entries;
  }

  /**
   * Those that have weight of this kind, heaviest first.
   * @param {"self" | "total"} kind
   */
  ranked(kind) {
    /** @type {(a: Entry, b: Entry) => number} */
    const order = kind === "self" ? (a, b) => b.self - a.self : (a, b) => b.total - a.total;
    return (this.#ranked[kind] ??= this.entries()
      .filter((entry) => entry[kind] > 0)
      .sort(order));
  }
}

/**
 * Keyed by whatever frames have in common, such as their file.
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {Uint32Array} keyOfFrame
 * @param {number} keyCount
 */
export function tallyFrames(profile, weights, keyOfFrame, keyCount) {
  const { count, frame, end } = profile.nodes;
  const tally = new Tally(profile, weights, keyCount);
  for (let node = 1; node < count;) {
    if (weights.total[node] > 0) tally.add(keyOfFrame[frame[node]], node++);
    else node = end[node];
  }
  return tally;
}

/**
 * Keyed by function.
 * @param {Profile} profile
 * @param {Weights} weights
 */
export function tallyFunctions(profile, weights) {
  return tallyFrames(profile, weights, profile.frames.func, profile.functions.length);
}

/**
 * Gives the frames of a function that are on the same line the same key.
 * @param {Profile} profile
 * @param {number} func
 */
function findLines({ frames, files }, func) {
  /** @type {Map<string, number>} */
  const keys = new Map();
  const unknownFile = { path: "", isNewer: false, lines: new Map() };
  const keyOfFrame = new Uint32Array(frames.func.length);
  /** @type {{ file: import("./profile.js").SourceFile, line: number }[]} */
  const places = [];
  for (let frame = 0; frame < frames.func.length; frame++) {
    if (frames.func[frame] !== func) continue;
    const name = `${frames.file[frame]}:${frames.line[frame]}`;
    const key = keys.get(name) ?? places.length;
    keys.set(name, key);
    places[key] = { file: files.get(frames.file[frame]) ?? unknownFile, line: frames.line[frame] };
    keyOfFrame[frame] = key;
  }
  return { places, keyOfFrame };
}

/**
 * The callers, callees and lines of one function, heaviest first.
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {number} wanted
 */
export function tallyAround(profile, weights, wanted) {
  const { count, frame, func, parent } = profile.nodes;
  const { places, keyOfFrame } = findLines(profile, wanted);
  const callers = new Tally(profile, weights, profile.functions.length);
  const callees = new Tally(profile, weights, profile.functions.length);
  const lines = new Tally(profile, weights, places.length);
  let alwaysInlined = true;

  for (let node = 1; node < count; node++) {
    if (func[parent[node]] === wanted) callees.add(func[node], node);
    if (func[node] !== wanted) continue;
    if (parent[node] !== ROOT) callers.add(func[parent[node]], node);
    lines.add(keyOfFrame[frame[node]], node);
    alwaysInlined &&= profile.frames.inlined[frame[node]] === 1;
  }

  return {
    callers: callers.ranked("total"),
    callees: callees.ranked("total"),
    lines: lines.ranked("total").map((entry) => ({ ...entry, ...places[entry.key] })),
    alwaysInlined,
  };
}
