// Makes a profile's stacks shorter. Every call that remains is one that really happened.

import { ROOT } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

/**
 * For each node, the one that takes its samples, and the caller that it gets if that is itself.
 * @param {Profile} profile
 * @param {boolean} foldRecursion
 * @param {boolean} hideInlined
 */
function relink({ nodes, frames }, foldRecursion, hideInlined) {
  const { count, frame, func, parent } = nodes;
  const heir = new Uint32Array(count);
  const caller = new Uint32Array(count);
  for (let node = 1; node < count; node++) {
    caller[node] = heir[parent[node]];
    heir[node] = hideInlined && frames.inlined[frame[node]] ? caller[node] : node;
    if (!foldRecursion || heir[node] !== node) continue;
    let earlier = caller[node];
    while (earlier !== ROOT && func[earlier] !== func[node]) earlier = caller[earlier];
    if (earlier !== ROOT) caller[node] = caller[earlier];
  }
  return { heir, caller };
}

/**
 * Folding turns the stack a, b, c, b, d into a, b, d. Hiding gives an inlined function's weight to
 * the line that called it.
 * @param {Profile} profile
 * @param {boolean} foldRecursion
 * @param {boolean} hideInlined
 * @returns {Profile}
 */
export function simplify(profile, foldRecursion, hideInlined) {
  if (!foldRecursion && !hideInlined) return profile;
  const old = profile.nodes;
  const { heir, caller } = relink(profile, foldRecursion, hideInlined);
  const size = new Uint32Array(old.count).fill(1);
  for (let node = old.count - 1; node > ROOT; node--)
    if (heir[node] === node) size[caller[node]] += size[node];

  // In preorder, each node takes the next free stretch of its caller's.
  const count = size[ROOT];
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
  for (let id = 0; id < count; id++) end[id] ||= id + 1;

  const node = profile.samples.node.map((node) => newId[heir[node]]);
  return {
    ...profile,
    nodes: { count, frame, func, parent, end },
    samples: { ...profile.samples, node },
  };
}
