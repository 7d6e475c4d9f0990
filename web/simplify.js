// Makes a profile's stacks shorter. No sample is dropped.

import { ROOT, isGap } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

/**
 * Marks the frames to hide; null if none are asked for. [truncated] and [unsampled] always stay, or
 * the profile would look sounder than it is.
 * @param {Profile} profile
 * @param {boolean} inlined
 * @param {boolean} system
 * @param {boolean} interpreter
 * @param {Uint8Array | null} named by function
 */
export function framesToHide({ frames, functions }, inlined, system, interpreter, named) {
  if (!inlined && !system && !named && !(interpreter && frames.interpreter.includes(1)))
    return null;
  return Uint8Array.from(frames.func, (func, frame) => {
    const asked =
      (inlined && frames.inlined[frame]) ||
      (system && frames.system[frame]) ||
      (interpreter && frames.interpreter[frame]) ||
      named?.[func];
    return Number(Boolean(asked) && !isGap(functions[func]));
  });
}

/**
 * For each node, the one that takes its samples, and the caller that it gets if that is itself.
 * @param {Profile} profile
 * @param {boolean} foldRecursion
 * @param {Uint8Array | null} hidden by frame
 */
function relink({ nodes }, foldRecursion, hidden) {
  const { count, frame, func, parent } = nodes;
  const heir = new Uint32Array(count);
  const caller = new Uint32Array(count);
  for (let node = 1; node < count; node++) {
    caller[node] = heir[parent[node]];
    heir[node] = hidden?.[frame[node]] ? caller[node] : node;
    if (!foldRecursion || heir[node] !== node) continue;
    let earlier = caller[node];
    while (earlier !== ROOT && func[earlier] !== func[node]) earlier = caller[earlier];
    if (earlier !== ROOT) caller[node] = caller[earlier];
  }
  return { heir, caller };
}

/**
 * Folding turns the stack a, b, c, b, d into a, b, d. Hiding gives a frame's weight to the line
 * that called it.
 * @param {Profile} profile
 * @param {boolean} foldRecursion
 * @param {Uint8Array | null} hidden by frame
 * @returns {Profile}
 */
export function simplify(profile, foldRecursion, hidden) {
  if (!foldRecursion && !hidden) return profile;
  const old = profile.nodes;
  const { heir, caller } = relink(profile, foldRecursion, hidden);
  const size = new Uint32Array(old.count).fill(1);
  for (let node = old.count - 1; node > ROOT; node--)
    if (heir[node] === node) size[caller[node]] += size[node];

  // In preorder, each node takes the next free stretch of its caller's. The last is [hidden].
  const count = size[ROOT] + 1;
  const [frame, func, parent, end] = [0, 1, 2, 3].map(() => new Uint32Array(count));
  const newId = new Uint32Array(old.count);
  for (let node = 1; node < old.count; node++) {
    if (heir[node] !== node) continue;
    const callerId = newId[caller[node]];
    const id = (newId[node] = end[callerId] || callerId + 1);
    end[callerId] = id + size[node];
    frame[id] = old.frame[node];
    func[id] = old.func[node];
    parent[id] = callerId;
  }
  end[ROOT] = count;
  frame[count - 1] = profile.frames.func.length - 1;
  func[count - 1] = profile.functions.length - 1;
  for (let id = 0; id < count; id++) end[id] ||= id + 1;

  const node = profile.samples.node.map((node) => newId[heir[node]] || count - 1);
  return {
    ...profile,
    nodes: { count, frame, func, parent, end },
    samples: { ...profile.samples, node },
  };
}
