// What a table holds, and the table of functions.

import { selfPair, totalPair } from "./comparison.js";
import { amount, weightCells } from "./describe.js";
import { make } from "./dom.js";
import { functionName, longName } from "./names.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./tally.js").Entry} Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"weights" | "name" | "note"} kind
 * @property {(row: Row) => number | string} rank the least comes first
 * @property {(row: Row) => HTMLElement[]} cell
 * @typedef {{ columns: Column[], rows: Row[], choose: (key: number) => void }} Sheet
 */

/**
 * @param {Model} model
 * @param {string} title
 * @param {(row: Row) => import("./comparison.js").Pair} pairOf
 * @returns {Column}
 */
export function weightColumn(model, title, pairOf) {
  const { comparison } = model.profile;
  return {
    title,
    kind: "weights",
    rank: (row) => -(comparison?.judge(pairOf(row)).change ?? pairOf(row).total),
    cell: (row) => weightCells(model, pairOf(row)),
  };
}

/** @param {Model} model */
export function selfAndTotalColumns(model) {
  return [weightColumn(model, "Self", selfPair), weightColumn(model, "Total", totalPair)];
}

/**
 * @param {string} title
 * @param {Column["kind"]} kind
 * @param {(key: number) => string} textOf
 * @returns {Column}
 */
export function textColumn(title, kind, textOf) {
  return {
    title,
    kind,
    rank: ({ key }) => textOf(key).toLowerCase(),
    cell: ({ key }) => [longName(textOf(key))],
  };
}

/**
 * @param {Model} model
 * @param {import("./comparison.js").Comparison} comparison
 * @returns {Column}
 */
function beforeAndAfterColumn(model, comparison) {
  return {
    title: "Self before → after",
    kind: "note",
    rank: ({ self, selfPart }) => selfPart - self,
    cell: (row) => {
      const { before, after } = comparison.judge(selfPair(row));
      return [make("span", "amount", `${amount(model, before)} → ${amount(model, after)}`)];
    },
  };
}

/**
 * @param {Model} model
 * @returns {Sheet}
 */
export function functionSheet(model) {
  const { matches } = model;
  const { functions, comparison } = model.profile;
  const module = textColumn("Module", "note", (key) => functions[key].module.name);
  /** @type {Column} */
  const name = {
    ...textColumn("Function", "name", (key) => functions[key].shortName),
    cell: ({ key }) => [functionName(model, key)],
  };
  return {
    columns: [
      ...selfAndTotalColumns(model),
      name,
      comparison ? beforeAndAfterColumn(model, comparison) : module,
    ],
    rows: model.functions.entries().filter(({ key }) => !matches || matches[key]),
    choose: (key) => model.go({ selected: key, panel: "" }),
  };
}
