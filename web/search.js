// Finds the functions that a search names, and the stacks that hold them.

import { ROOT } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./branch.js").Branch} Branch
 */

const MODULE_PREFIX = /^module:(?!:)/;

/** @param {string} text */
function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** @param {string} name */
export function searchForModule(name) {
  return `module:^${escapePattern(name)}$`;
}

/**
 * A search is a regular expression, and minds case only if it has a capital. Names such as
 * `operator[]` and `f(int)` also match as plain text.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function compileSearch(search) {
  const flags = /[A-Z]/.test(search.replace(/\\./g, "")) ? "" : "i";
  const plain = new RegExp(escapePattern(search), flags);
  try {
    const pattern = new RegExp(search, flags);
    return (name) => pattern.test(name) || plain.test(name);
  } catch {
    return (name) => plain.test(name);
  }
}

/**
 * Marks functions. An empty search gives null.
 * @param {Profile} profile
 * @param {string} search
 */
export function matchFunctions({ functions }, search) {
  if (!search) return null;
  const byModule = MODULE_PREFIX.test(search);
  // Otherwise "alloc" would find every template that has std::allocator among its arguments.
  const inArguments = /<|\w\(/.test(search);
  const test = compileSearch(search.replace(MODULE_PREFIX, ""));
  const matched = new Uint8Array(functions.length);
  for (let id = ROOT + 1; id < functions.length; id++) {
    const { name, shortName, module } = functions[id];
    const found = byModule ? test(module.name) : test(shortName) || (inArguments && test(name));
    matched[id] = Number(found);
  }
  return matched;
}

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
