// The call trees that flame graphs show. A branch merges the nodes that are reached through one
// path of functions. Its children are found when first asked for, so only what is drawn costs time.

import { ROOT } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./weights.js").Weights} Weights
 * @typedef {object} Growth what the branches of one tree share
 * @property {Profile} profile
 * @property {boolean} upward whether the children of a branch are its callers
 * @property {Float64Array} weight by origin
 * @property {Float64Array | undefined} part by origin
 * @property {(Branch | undefined)[]} childOfFunction scratch space, empty between calls
 */

export class Branch {
  /**
   * @param {Growth} growth
   * @param {Branch | null} parent
   * @param {number} func
   */
  constructor(growth, parent, func) {
    this.growth = growth;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    this.part = 0;
    this.inlined = func !== ROOT;
    /** @type {number[]} */
    this.nodes = [];
    /** For each node, the one whose weight it carries: where its walk towards the root began. */
    this.origins = growth.upward ? [] : this.nodes;
    /** @type {Branch[] | null} */
    this.knownChildren = null;
  }

  /**
   * @param {number} node
   * @param {number} origin
   */
  add(node, origin) {
    const { profile, upward, weight, part } = this.growth;
    this.nodes.push(node);
    if (upward) this.origins.push(origin);
    this.total += weight[origin];
    if (part) this.part += part[origin];
    this.inlined &&= profile.frames.inlined[profile.nodes.frame[node]] === 1;
  }

  /** Heaviest first. */
  get children() {
    return (this.knownChildren ??= this.findChildren());
  }

  findChildren() {
    const { profile, upward, weight, childOfFunction } = this.growth;
    const { func, parent, end } = profile.nodes;
    /** @type {Branch[]} */
    const children = [];
    /** @type {(node: number) => Branch} */
    const childFor = (node) => {
      let child = childOfFunction[func[node]];
      if (!child) {
        child = childOfFunction[func[node]] = new Branch(this.growth, this, func[node]);
        children.push(child);
      }
      return child;
    };

    for (let i = 0; i < this.nodes.length; i++) {
      const node = this.nodes[i];
      if (upward) {
        // The root of the inverted graph holds the leaves, which are its children too.
        const next = this.func === ROOT ? node : parent[node];
        if (next !== ROOT) childFor(next).add(next, this.origins[i]);
      } else {
        for (let next = node + 1; next < end[node]; next = end[next])
          if (weight[next] > 0) childFor(next).add(next, next);
      }
    }
    for (const child of children) childOfFunction[child.func] = undefined;
    return children.sort((a, b) => b.total - a.total || a.func - b.func);
  }

  /** What is left after the children. */
  get rest() {
    let { total, part } = this;
    for (const child of this.children) {
      total -= child.total;
      part -= child.part;
    }
    // A range cuts samples into fractions, whose sums round.
    return total > this.total * 1e-12 ? { total, part } : { total: 0, part: 0 };
  }

  /** Whether its weight is its function's self weight, as at the top of the inverted graph. */
  get isSelf() {
    return this.growth.upward && this.parent?.func === ROOT;
  }

  /** @param {Uint8Array} marked by node */
  touches(marked) {
    return this.nodes.some((node) => marked[node]);
  }

  /** The branches from the root to this one. */
  path() {
    /** @type {Branch[]} */
    const path = [this];
    for (let branch = this.parent; branch; branch = branch.parent) path.push(branch);
    return path.reverse();
  }

  /**
   * Goes down through the functions for as long as there is a branch for them.
   * @param {number[]} functions
   */
  follow(functions) {
    /** @type {Branch} */
    let branch = this;
    for (const func of functions) {
      const child = branch.children.find((child) => child.func === func);
      if (!child) break;
      branch = child;
    }
    return branch;
  }
}

/**
 * The tree of everything that a function calls or, if `upward`, that calls it.
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {number} func ROOT for the whole profile
 * @param {boolean} upward
 */
export function growTree(profile, weights, func, upward) {
  const { nodes } = profile;
  const fromLeaves = upward && func === ROOT;
  const kind = fromLeaves ? "self" : "total";
  const weight = weights[kind];
  const childOfFunction = new Array(profile.functions.length).fill(undefined);
  const growth = { profile, upward, weight, part: weights.part?.[kind], childOfFunction };
  const root = new Branch(growth, null, func);

  for (let node = 0; node < nodes.count;) {
    const belongs = weight[node] > 0 && (fromLeaves || nodes.func[node] === func);
    if (belongs) root.add(node, node);
    // A recursive call is already inside the weight of the outermost one.
    node = belongs && !fromLeaves ? nodes.end[node] : node + 1;
  }
  return root;
}
