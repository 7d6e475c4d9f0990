// The sortable table, which shows the functions or a breakdown.

import { breakdownSheet, chosenSplit } from "./breakdown.js";
import { byId, fill, make } from "./dom.js";
import { memo, whenChanged } from "./memo.js";
import { functionSheet } from "./sheets.js";
import { VirtualList } from "./virtual_list.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./sheets.js").Sheet} Sheet
 */

const TABLE_ROW_PX = 24;

/**
 * @param {Sheet} sheet
 * @param {import("./sheets.js").Column} column
 * @param {boolean} reversed
 */
function sortRows({ rows }, column, reversed) {
  const sorted = rows
    .map((row) => ({ row, rank: column.rank(row) }))
    .sort((a, b) => Number(a.rank > b.rank) - Number(a.rank < b.rank) || b.row.total - a.row.total)
    .map(({ row }) => row);
  return reversed ? sorted.reverse() : sorted;
}

export class Table {
  list = new VirtualList(byId("table-rows"), TABLE_ROW_PX);
  #makeSheet = whenChanged(() => this.makeSheet());
  #arrange = memo(this.arrange.bind(this));
  /** @type {import("./sheets.js").Row[]} */
  rows = [];
  /** The key of the row that the keyboard is on. */
  cursor = -1;

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.list.scroller.addEventListener("keydown", (event) => this.onKey(event));
  }

  get sheet() {
    const { state, weights, matches } = this.model;
    return this.#makeSheet(state.view, state.by, weights, matches);
  }

  makeSheet() {
    const { model } = this;
    this.cursor = -1;
    if (model.state.view === "functions") return functionSheet(model);
    return breakdownSheet(model, chosenSplit(model));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.list.scroller.clientHeight / TABLE_ROW_PX);
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter" && this.rows.some(({ key }) => key === this.cursor))
      this.sheet.choose(this.cursor);
    else if (step) this.moveCursor(step);
    else return;
    event.preventDefault();
  }

  /** @param {number} step */
  moveCursor(step) {
    const { rows, model } = this;
    if (!rows.length || byId("table").hidden) return;
    const current = rows.findIndex(({ key }) => key === this.cursor);
    const index = Math.max(0, Math.min(rows.length - 1, current + step));
    this.list.reveal(index);
    this.cursor = rows[index].key;
    model.update(model.state.view === "functions" ? { selected: this.cursor } : {});
  }

  /**
   * Puts up the headings, and goes to the first row in the new order.
   * @param {Sheet} sheet
   * @param {string} sort
   */
  arrange(sheet, sort) {
    const { columns } = sheet;
    const named = columns.find(({ title }) => title.toLowerCase() === sort.replace(/^-/, ""));
    const [sorted, reversed] = named ? [named, sort.startsWith("-")] : [columns[0], false];
    const headings = columns.map((column) => {
      const sort = (column === sorted && !reversed ? "-" : "") + column.title.toLowerCase();
      const onclick = () => this.model.update({ sort });
      const heading = make("button", { role: "columnheader", onclick }, column.title);
      heading.className = `${column.kind}-column`;
      if (column === sorted)
        heading.ariaSort = reversed === (column.kind !== "weights") ? "descending" : "ascending";
      return heading;
    });
    const hadFocus = byId("table-headings").contains(document.activeElement);
    fill(byId("table-headings"), ...headings);
    if (hadFocus) headings[columns.indexOf(sorted)].focus();
    this.rows = sortRows(sheet, sorted, reversed);
    this.list.scroller.scrollTop = 0;
  }

  render() {
    if (byId("table").hidden) return;
    const { sheet } = this;
    const { view, sort, selected } = this.model.state;
    this.#arrange(sheet, sort);
    if (view === "functions") this.cursor = selected;
    this.list.show(this.rows.length, (index) => {
      const row = this.rows[index];
      const cells = sheet.columns.map(({ kind, cell }) =>
        make("span", { className: `${kind}-column`, role: "gridcell" }, ...cell(row)),
      );
      const onclick = () => sheet.choose(row.key);
      const ariaSelected = String(row.key === this.cursor);
      return make("div", { className: "table-row", role: "row", ariaSelected, onclick }, ...cells);
    });
  }
}
