// Words and figures about a function, shared by tooltips, lists and the side panel.

import { make } from "./dom.js";
import { formatCount, formatShare, formatWeight } from "./format.js";
import { Kind, ROOT } from "./profile.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./branch.js").Branch} Branch
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./comparison.js").Pair} Pair
 */

/** @param {number} kind */
function explain(kind) {
  if (kind === Kind.TRUNCATED) return "The outer frames of these stacks could not be found.";
  if (kind === Kind.UNSAMPLED) return "Time that the kernel accounted for and no sample covers.";
  if (kind === Kind.HIDDEN) return "Stacks whose frames are all hidden.";
  return null;
}

/**
 * @param {Model} model
 * @param {number} weight
 */
export function amount(model, weight) {
  return formatWeight(weight, model.typed.type.unit);
}

/**
 * @param {Model} model
 * @param {number} weight
 */
export function share(model, weight) {
  return formatShare(weight, model.total);
}

/**
 * A weight in a few words: its size and share or, in a comparison, its change.
 * @param {Model} model
 * @param {Pair} pair
 */
export function summarize(model, pair) {
  const { comparison, type } = model.profile;
  if (!comparison) return `${amount(model, pair.total)} · ${share(model, pair.total)}`;
  return `${comparison.changeText(pair, type.unit)} · ${comparison.relativeText(pair)}`;
}

/**
 * The same as two cells, of which the second is filled from the left in proportion to the share.
 * @param {Model} model
 * @param {Pair} pair
 */
export function weightCells(model, pair, whole = model.total) {
  const { comparison, type } = model.profile;
  if (comparison) {
    const change = make("span", "amount", comparison.changeText(pair, type.unit));
    return [change, comparison.tinted(pair, comparison.relativeText(pair))];
  }
  const meter = make("span", "meter", formatShare(pair.total, whole));
  meter.style.setProperty("--share", `${(100 * pair.total) / whole}%`);
  return [make("span", "amount", amount(model, pair.total)), meter];
}

/**
 * Both names, the module, and what is special about the function.
 * @param {Model} model
 * @param {number} id
 * @param {boolean} inlined
 * @returns {Content[]}
 */
export function functionHeading(model, id, inlined) {
  const { name, shortName, module, kind } = model.profile.functions[id];
  const tags = [inlined && "inlined", kind === Kind.JIT && "JIT"];
  return [
    make("div", "short-name", shortName),
    name !== shortName && make("div", "full-name", name),
    make(
      "div",
      "origin",
      explain(kind) ?? module.name,
      ...tags.map((tag) => tag && make("span", "tag", tag)),
    ),
  ];
}

/** @param {(string[] | false)[]} rows a heading, then its cells */
export function figureTable(rows) {
  /** @type {(row: string[]) => HTMLElement} */
  const makeRow = ([heading, ...cells]) =>
    make("tr", "", make("th", "", heading), ...cells.map((cell) => make("td", "", cell)));
  return make("table", "figures", ...rows.map((row) => row && makeRow(row)));
}

/**
 * @param {Model} model
 * @param {Pair} pair
 * @param {Pair | null} self
 */
export function figures(model, pair, self) {
  const { comparison, type, shade } = model.profile;
  const { total, part } = pair;
  if (comparison) {
    /** @type {(heading: string, pair: Pair) => string[]} */
    const compared = (heading, pair) => {
      const { before, after } = comparison.judge(pair);
      const change = [comparison.changeText(pair, type.unit), comparison.relativeText(pair)];
      return [heading, `${amount(model, before)} → ${amount(model, after)}`, ...change];
    };
    return figureTable([compared("Total", pair), self !== null && compared("Self", self)]);
  }
  /** @type {(heading: string, weight: number) => string[]} */
  const row = (heading, weight) => [heading, amount(model, weight), share(model, weight)];
  return figureTable([
    row("Total", total),
    self !== null && row("Self", self.total),
    part > 0 && row(shade.rest, total - part),
    part > 0 && row(shade.name, part),
  ]);
}

/**
 * @param {Model} model
 * @param {Branch} branch
 * @returns {Content[]}
 */
export function describeBranch(model, branch) {
  const { func, inlined, growth, total } = branch;
  const { zoomed } = model;
  const self = growth.upward || func === ROOT ? null : { ...branch.rest, func, isSelf: true };
  const insideZoom = zoomed.depth > 0 && branch.depth > zoomed.depth;
  return [
    ...functionHeading(model, func, inlined),
    figures(model, branch, self),
    insideZoom && make("div", "origin", `${formatShare(total, zoomed.total)} of the zoomed frame`),
  ];
}

/**
 * @param {Model} model
 * @param {Branch[]} branches
 * @returns {Content[]}
 */
export function describeNarrow(model, branches) {
  const total = branches.reduce((sum, branch) => sum + branch.total, 0);
  const part = branches.reduce((sum, branch) => sum + branch.part, 0);
  const count = branches.length === 1 ? "1 frame" : `${formatCount(branches.length)} frames`;
  return [
    make("div", "origin", `${count} too narrow to draw`),
    figures(model, { total, part }, null),
  ];
}

/**
 * For screen readers.
 * @param {Model} model
 * @param {Branch} branch
 */
export function functionText(model, branch) {
  return `${model.profile.functions[branch.func].shortName}, ${summarize(model, branch)}`;
}
