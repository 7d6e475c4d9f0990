// The sortable table of functions.

import { selfPair } from "./comparison.js";
import { amount, functionName, weightCells } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { memo } from "./memo.js";
import { VirtualList } from "./virtual_list.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./tally.js").Entry} Entry
 * @typedef {object} Column
 * @property {string} title
 * @property {(entry: Entry) => number | string} rank the least comes first
 * @property {(entry: Entry) => HTMLElement} cell
 * @property {boolean} [isText]
 */

const TABLE_ROW_PX = 24;

/**
 * @param {Model} model
 * @returns {Column[]}
 */
function columnsFor(model) {
  const { functions, comparison } = model.profile;
  /** @type {(title: string, pairOf: (entry: Entry) => import("./comparison.js").Pair) => Column} */
  const weights = (title, pairOf) => ({
    title,
    rank: (entry) => -(comparison?.judge(pairOf(entry)).change ?? pairOf(entry).total),
    cell: (entry) => make("span", "weights", ...weightCells(model, pairOf(entry))),
  });
  /** @type {Column} */
  const name = {
    title: "Function",
    isText: true,
    rank: ({ key }) => functions[key].shortName.toLowerCase(),
    cell: ({ key }) => functionName(model, key),
  };
  /** @type {Column} */
  const module = {
    title: "Module",
    isText: true,
    rank: ({ key }) => functions[key].module.name.toLowerCase(),
    cell: ({ key }) => make("span", "module", functions[key].module.name),
  };
  /** @type {Column} */
  const after = {
    title: "After",
    rank: ({ total, part }) => part - total,
    cell: ({ total, part }) => make("span", "amount", amount(model, total - part)),
  };
  return [
    weights("Self", selfPair),
    weights("Total", (entry) => entry),
    name,
    comparison ? after : module,
  ];
}

/**
 * @param {Model["functions"]} tally
 * @param {Uint8Array | null} matches
 * @param {Column} column
 * @param {boolean} reversed
 */
function sortRows(tally, matches, column, reversed) {
  const rows = tally
    .entries()
    .filter(({ key }) => !matches || matches[key])
    .map((entry) => ({ entry, rank: column.rank(entry) }))
    .sort(
      (a, b) => Number(a.rank > b.rank) - Number(a.rank < b.rank) || b.entry.total - a.entry.total,
    )
    .map(({ entry }) => entry);
  return reversed ? rows.reverse() : rows;
}

export class FunctionTable {
  list = new VirtualList(byId("table-rows"), TABLE_ROW_PX);
  #sortRows = memo(sortRows);
  #renderHeadings = memo(this.renderHeadings.bind(this));
  /** @type {Entry[]} */
  rows = [];

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.columns = columnsFor(model);
    this.list.scroller.addEventListener("keydown", (event) => {
      const page = Math.floor(this.list.scroller.clientHeight / TABLE_ROW_PX);
      const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page };
      const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
      if (!step) return;
      event.preventDefault();
      this.moveSelection(step);
    });
  }

  /** @param {number} step */
  moveSelection(step) {
    const { rows, model } = this;
    if (!rows.length) return;
    const current = rows.findIndex(({ key }) => key === model.state.selected);
    const index = Math.max(0, Math.min(rows.length - 1, current + step));
    this.list.reveal(index);
    model.update({ selected: rows[index].key });
  }

  /**
   * @param {Column} sorted
   * @param {boolean} reversed
   */
  renderHeadings(sorted, reversed) {
    const headings = this.columns.map((column) => {
      const sort = (column === sorted && !reversed ? "-" : "") + column.title.toLowerCase();
      const onclick = () => {
        this.list.scroller.scrollTop = 0;
        this.model.update({ sort });
      };
      const heading = make("button", { role: "columnheader", onclick }, column.title);
      heading.classList.toggle("text", Boolean(column.isText));
      if (column === sorted)
        heading.ariaSort = reversed === Boolean(column.isText) ? "descending" : "ascending";
      return heading;
    });
    const hadFocus = byId("table-headings").contains(document.activeElement);
    fill(byId("table-headings"), ...headings);
    if (hadFocus) headings[this.columns.indexOf(sorted)].focus();
  }

  render() {
    const { model, columns } = this;
    if (byId("table").hidden) return;
    const { sort, selected } = model.state;
    const reversed = sort.startsWith("-");
    const title = sort.slice(Number(reversed));
    const sorted = columns.find((column) => column.title.toLowerCase() === title) ?? columns[0];
    const rows = (this.rows = this.#sortRows(model.functions, model.matches, sorted, reversed));

    this.#renderHeadings(sorted, reversed);
    this.list.show(rows.length, (index) => {
      const entry = rows[index];
      const cells = columns.map(({ cell }) => Object.assign(cell(entry), { role: "gridcell" }));
      const onclick = () => model.go({ selected: entry.key, panel: "" });
      const ariaSelected = String(entry.key === selected);
      return make("div", { className: "table-row", role: "row", ariaSelected, onclick }, ...cells);
    });
  }
}
