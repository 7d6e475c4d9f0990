// The profile, decoded in the order in which src/report/formats/html.c writes it.

import { Comparison } from "./comparison.js";
import { Reader } from "./reader.js";

/** The values of sb_frame_kind, and one that only the page has. */
export const Kind = { NATIVE: 0, JIT: 1, TRUNCATED: 2, UNSAMPLED: 3, HIDDEN: -1 };

/** The last function and frame: what is left of a stack whose frames are all hidden. */
const HIDDEN = "[hidden]";

/** @type {Set<string | undefined>} */
const WAITING_STATES = new Set(["blocked", "runnable"]);

/** Function 0 and node 0: what every stack starts from. */
export const ROOT = 0;

/**
 * @typedef {ReturnType<typeof readProfile>} Profile
 * @typedef {ReturnType<typeof readSummary>} Summary
 * @typedef {ReturnType<typeof readAssembly>} Assembly
 * @typedef {ReturnType<typeof readInstruction>} Instruction
 * @typedef {{ name: string, hue: number }} Module
 * @typedef {{ name: string, shortName: string, module: Module, kind: number }} Func
 * @typedef {{ path: string, isNewer: boolean, lines: Map<number, string> }} SourceFile
 * @typedef {{ name: string, unit: string, encoded: string, hasNegatives: boolean }} SampleType
 */

/** @param {Reader} reader */
function readSummary(reader) {
  return {
    title: reader.text(),
    isLive: reader.number() === 1,
    startUnixUs: reader.signed(),
    durationNs: reader.signed(),
    timeResolutionNs: reader.signed(),
    clock: reader.text(),
    samples: reader.signed(),
    truncatedSamples: reader.signed(),
    lostSamples: reader.number(),
    unsampledWeight: reader.signed(),
    totalWeight: reader.signed(),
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

/**
 * @param {Reader} reader
 * @returns {SourceFile}
 */
function readFile(reader) {
  return {
    path: reader.text(),
    isNewer: reader.number() === 1,
    lines: reader.keyed(() => reader.text()),
  };
}

/**
 * A frame is a place in a function. The last is not in the file, and is of `lastFunction`.
 * @param {Reader} reader
 * @param {number} lastFunction
 */
function readFrames(reader, lastFunction) {
  const count = reader.number() + 1;
  const frames = {
    func: new Uint32Array(count),
    file: new Uint32Array(count),
    line: new Uint32Array(count),
    inlined: new Uint8Array(count),
    system: new Uint8Array(count),
    interpreter: new Uint8Array(count),
  };
  frames.func[count - 1] = lastFunction;
  for (let frame = ROOT + 1; frame < count - 1; frame++) {
    frames.func[frame] = reader.number();
    frames.file[frame] = reader.number();
    frames.line[frame] = reader.number();
    const flags = reader.number();
    frames.inlined[frame] = flags & 1;
    frames.system[frame] = (flags >> 1) & 1;
    frames.interpreter[frame] = flags >> 2;
  }
  return frames;
}

/** @param {Reader} reader */
function readInstruction(reader) {
  return {
    address: reader.text(),
    text: reader.text(),
    callee: reader.text(),
    jump: reader.signed() + 1,
    path: reader.text(),
    line: reader.number(),
    inlined: reader.text(),
  };
}

/**
 * The instructions of a function, numbered from 1 with gaps, or the reason why it has none. One
 * that is in a stack has frames, from its innermost inlined one to the function's own.
 * @param {Reader} reader
 */
function readAssembly(reader) {
  return {
    failure: reader.text(),
    instructions: reader.keyed(() => readInstruction(reader)),
    sampled: reader.list(() => ({
      index: reader.number() + 1,
      firstFrame: reader.number(),
      endFrame: reader.number(),
    })),
  };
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
 * Whether it stands for what the recording missed.
 * @param {Func} func
 */
export function isGap({ kind }) {
  return kind === Kind.TRUNCATED || kind === Kind.UNSAMPLED;
}

/**
 * Leaves out those that have negative values, which no graph can show.
 * @param {Reader} reader
 */
function readTypes(reader) {
  /** @type {SampleType[]} */
  const types = reader.list(() => ({
    name: reader.text(),
    unit: reader.text(),
    encoded: reader.line(),
    hasNegatives: reader.number() === 1,
  }));
  const type = types[reader.number()] ?? { name: "", unit: "", encoded: "", hasNegatives: false };
  return { types: types.filter(({ hasNegatives }) => !hasNegatives), type };
}

/**
 * The time of a coarsened sample is the start of its step; `toNs` is the step's end.
 * @param {Reader} reader
 * @param {Summary} summary
 */
function readSamples(reader, { durationNs, timeResolutionNs }) {
  const count = reader.number();
  const timed = reader.number() === 1;
  const node = new Uint32Array(count);
  const labelSet = new Uint32Array(count);
  const toNs = new Float64Array(timed ? count : 0);
  let ns = 0;
  let endNs = Math.max(durationNs, 1000);
  for (let i = 0; i < count; i++) {
    node[i] = reader.number();
    labelSet[i] = reader.number();
    if (!timed) continue;
    ns += reader.signed() * 1000;
    toNs[i] = ns + stepAt(ns, timeResolutionNs);
    if (toNs[i] >= endNs) endNs = toNs[i] + 1000;
  }
  return { count, timed, node, labelSet, toNs, endNs };
}

/**
 * The resolution if a sample of this time was coarsened, otherwise 0.
 * @param {number} ns
 * @param {number} resolutionNs
 */
function stepAt(ns, resolutionNs) {
  return resolutionNs > 0 && ns % resolutionNs === 0 ? resolutionNs : 0;
}

/**
 * A sample of time covers the stretch that ends at it, and any other is an instant. One that was
 * coarsened covers at least its step. The rule is that of src/report/time_range.h.
 * @param {ReturnType<typeof readSamples>} samples
 * @param {SampleType} type
 * @param {Summary} summary
 */
function addWeights(samples, { encoded, unit }, { timeResolutionNs }) {
  const { count, toNs } = samples;
  const reader = new Reader(encoded);
  const weight = new Float64Array(count);
  let total = 0;
  for (let i = 0, last = 0; i < count; i++) total += weight[i] = last += reader.signed();

  const nsPerWeight = unit === "nanoseconds" ? 1 : 0;
  const fromNs = new Float64Array(toNs.length);
  for (let i = 0; i < toNs.length; i++) {
    const lengthNs = Math.max(weight[i] * nsPerWeight, stepAt(toNs[i], timeResolutionNs));
    fromNs[i] = Math.max(0, toNs[i] - lengthNs);
  }
  return { ...samples, weight, total, fromNs };
}

/** @param {string} data */
export function readProfile(data) {
  const reader = new Reader(data);
  const comparison = reader.number() ? new Comparison(reader) : null;
  const summary = readSummary(reader);
  const modules = reader.list(() => ({ name: reader.text(), hue: reader.number() }));
  const functions = reader.list(() => readFunction(reader, modules));
  functions.push({ name: HIDDEN, shortName: HIDDEN, module: modules[0], kind: Kind.HIDDEN });
  const files = reader.keyed(() => readFile(reader));
  const frames = readFrames(reader, functions.length - 1);
  const assemblies = reader.keyed(() => readAssembly(reader));
  const labelSets = reader.list(
    () => new Map(reader.list(() => /** @type {const} */ ([reader.text(), reader.text()]))),
  );
  const states = labelSets.map((labels) => labels.get("state"));
  const blocked = Uint8Array.from(states, (state) => Number(WAITING_STATES.has(state)));
  const shade = states.some(Boolean)
    ? {
        sets: blocked,
        name: states.includes("runnable") ? "Blocked or runnable" : "Blocked",
        rest: "Running",
      }
    : {
        sets: Uint8Array.from(labelSets, (labels) => Number(labels.get("cpu_mode") === "kernel")),
        name: "Kernel",
        rest: "User",
      };
  const nodes = readNodes(reader, frames.func);
  const types = readTypes(reader);
  const samples = addWeights(readSamples(reader, summary), types.type, summary);
  return {
    comparison,
    summary,
    functions,
    files,
    frames,
    assemblies,
    labelSets,
    blocked,
    shade,
    nodes,
    ...types,
    samples,
  };
}

/**
 * The same profile, weighed by another of its types if it has one of that name.
 * @param {Profile} profile
 * @param {string} name
 * @returns {Profile}
 */
export function withType(profile, name) {
  const { types, samples, summary } = profile;
  const type = types.find((type) => type.name === name);
  if (!type || type === profile.type) return profile;
  return { ...profile, type, samples: addWeights(samples, type, summary) };
}
