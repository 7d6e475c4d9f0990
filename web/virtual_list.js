// A list of any length, of which only the rows in view are in the document.

import { fill, make, reveal } from "./dom.js";

export class VirtualList {
  /**
   * @param {HTMLElement} scroller
   * @param {number} rowHeight
   */
  constructor(scroller, rowHeight) {
    this.scroller = scroller;
    this.rowHeight = rowHeight;
    this.body = scroller.appendChild(make("div", "virtual"));
    this.count = 0;
    /** @type {(index: number) => HTMLElement} */
    this.makeRow = () => make("div", "");
    scroller.addEventListener("scroll", () => this.render());
  }

  /**
   * @param {number} count
   * @param {(index: number) => HTMLElement} makeRow
   */
  show(count, makeRow) {
    this.resize(count);
    this.makeRow = makeRow;
    this.render();
  }

  /** @param {number} count */
  resize(count) {
    this.count = count;
    this.body.style.height = `${count * this.rowHeight}px`;
  }

  render() {
    const { scroller, rowHeight } = this;
    const first = Math.floor(scroller.scrollTop / rowHeight);
    const end = Math.min(this.count, first + Math.ceil(scroller.clientHeight / rowHeight) + 1);
    const rows = [];
    for (let index = first; index < end; index++) {
      const row = this.makeRow(index);
      row.style.top = `${index * rowHeight}px`;
      row.style.height = `${rowHeight}px`;
      rows.push(row);
    }
    fill(this.body, ...rows);
  }

  /** @param {number} index */
  isInView(index) {
    const middle = (index + 0.5) * this.rowHeight - this.scroller.scrollTop;
    return middle > 0 && middle < this.scroller.clientHeight;
  }

  /** @param {number} index */
  reveal(index) {
    reveal(this.scroller, index * this.rowHeight, this.rowHeight);
  }
}
