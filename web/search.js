// Finds the stacks and the branches that hold the functions of a search.

import { ROOT } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./branch.js").Branch} Branch
 */

const ENOUGH_BRANCHES = 200;

/**
 * Marks the nodes whose stacks hold a marked function.
 * @param {Profile} profile
 * @param {Uint8Array} functions
 */
export function stacksThrough({ nodes }, functions) {
  const { count, func, parent } = nodes;
  const stacks = new Uint8Array(count);
  for (let node = 1; node < count; node++)
    stacks[node] = stacks[parent[node]] | functions[func[node]];
  return stacks;
}

/**
 * Marks the nodes that are, or that call, a marked function with weight.
 * @param {Profile} profile
 * @param {import("./weights.js").Weights} weights
 * @param {Uint8Array} functions
 */
export function subtreesHolding({ nodes }, { total }, functions) {
  const { count, func, parent } = nodes;
  const subtrees = new Uint8Array(count);
  if (!functions.includes(1)) return subtrees;
  // Without branches on the marks, which no processor could predict.
  for (let node = count - 1; node > ROOT; node--)
    subtrees[parent[node]] |= subtrees[node] |= functions[func[node]] & Number(total[node] > 0);
  return subtrees;
}

/**
 * The heaviest branches of marked functions at or below `top`, however narrow, heaviest first.
 * @param {Branch} top
 * @param {Uint8Array} functions
 * @param {Uint8Array} towards by node: whether a marked function can be reached through it
 */
export function findBranches(top, functions, towards) {
  /** @type {Branch[]} */
  const found = [];
  let pending = [top];
  // Light branches wait for a later round, so that a large tree is not unfolded all at once.
  for (let least = top.total; pending.length && found.length < ENOUGH_BRANCHES; least /= 4) {
    const round = pending;
    pending = [];
    for (const branch of round) {
      if (branch.total < least) pending.push(branch);
      else if (branch.touches(towards)) {
        if (functions[branch.func]) found.push(branch);
        for (const child of branch.children) round.push(child);
      }
    }
  }
  return found.sort((a, b) => b.total - a.total);
}

/**
 * The weight of the marked stacks among the nodes in [first, end).
 * @param {Float64Array} self
 * @param {Uint8Array} stacks
 */
export function markedWeight(self, stacks, first = 0, end = self.length) {
  let sum = 0;
  for (let node = first; node < end; node++) if (stacks[node]) sum += self[node];
  return sum;
}

/**
 * The weight of the marked stacks that make up a branch.
 * @param {Branch} branch
 * @param {Float64Array} self
 * @param {Uint8Array} stacks
 */
export function markedWeightIn({ origins, growth }, self, stacks) {
  const { end } = growth.profile.nodes;
  const leavesOnly = growth.weight === self;
  let sum = 0;
  for (const node of origins)
    sum += markedWeight(self, stacks, node, leavesOnly ? node + 1 : end[node]);
  return sum;
}
