// The flame graph: a canvas the size of its window, under the mouse and the keyboard.

import { describeBranch, describeNarrow, functionText } from "./describe.js";
import { byId, resetCanvas, reveal } from "./dom.js";
import { layOut } from "./flame_layout.js";
import { FRAME_ROW_PX, FlamePainter } from "./flame_paint.js";
import { memo } from "./memo.js";
import { ROOT } from "./profile.js";
import { findBranches } from "./search.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @typedef {import("./branch.js").Branch} Branch
 * @typedef {import("./flame_layout.js").Box} Box
 */

/** Deep recursion is laid out this many rows at a time, as it scrolls into view. */
const ROWS_AHEAD = 256;
/** The keyboard zooms to a frame that is too narrow to show its outline. */
const FINDABLE_PX = 4;

/**
 * @param {import("./model.js").Model} model
 * @param {Branch} branch
 */
export function zoomTo(model, branch) {
  const zoom = branch.path().map(({ func }) => func);
  model.go({ zoom: zoom.slice(1), selected: branch.func });
}

/**
 * @param {HTMLElement} outline
 * @param {Box | undefined} box
 */
function placeOutline(outline, box) {
  outline.hidden = !box;
  if (!box) return;
  outline.style.left = `${Math.round(box.x)}px`;
  outline.style.top = `${box.branch.depth * FRAME_ROW_PX}px`;
  outline.style.width = `${Math.max(2, box.width - 1)}px`;
  outline.style.height = `${FRAME_ROW_PX - 1}px`;
}

export class Flame {
  scroller = byId("flame");
  canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  #layOut = memo(layOut);
  /** @type {Box[][]} */
  rows = [];
  /** @type {Branch | null} */
  zoomed = null;
  /** The frame that the keyboard is on. @type {Branch | null} */
  cursor = null;
  /** The function that the mouse is on in a list. */
  previewed = ROOT;
  /** Where matches are looked for, even after a zoom to one of them. @type {Branch | null} */
  searched = null;
  #findBranches = memo(findBranches);

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    const { scroller, canvas } = this;
    scroller.addEventListener("scroll", () => this.render());
    scroller.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("click", (event) => {
      // The first click of a double click has zoomed, and moved another frame under the mouse.
      if (event.detail > 1) return;
      const box = this.boxAt(event);
      scroller.classList.remove("keyed");
      if (box) zoomTo(model, box.narrow ? (box.branch.parent ?? box.branch) : box.branch);
    });
  }

  /** @param {number} func */
  preview(func) {
    if (func === this.previewed) return;
    this.previewed = func;
    this.render();
  }

  render() {
    const { model, scroller, previewed } = this;
    if (scroller.hidden) {
      this.zoomed = null;
      return;
    }
    const { zoomed, matches } = model;
    const width = scroller.clientWidth;
    const rowsInView = Math.ceil(scroller.clientHeight / FRAME_ROW_PX) + 1;
    const deepest = Math.max(zoomed.depth, scroller.scrollTop / FRAME_ROW_PX) + rowsInView;
    const rowLimit = (Math.floor(deepest / ROWS_AHEAD + 0.5) + 1) * ROWS_AHEAD;
    this.rows = zoomed.total > 0 ? this.#layOut(zoomed, width, rowLimit) : [];
    byId("flame-rows").style.height = `${this.rows.length * FRAME_ROW_PX}px`;
    if (zoomed !== this.zoomed) {
      this.zoomed = this.cursor = this.searched = zoomed;
      reveal(scroller, zoomed.depth * FRAME_ROW_PX, scroller.clientHeight / 2);
    }

    /** @type {((func: number) => boolean) | null} */
    let isMarked = matches && ((func) => matches[func] === 1);
    if (previewed !== ROOT) isMarked = (func) => func === previewed;
    const height = Math.min(scroller.clientHeight, this.rows.length * FRAME_ROW_PX);
    const painter = new FlamePainter(resetCanvas(this.canvas, width, height), model, isMarked);
    const top = Math.round(scroller.scrollTop);
    const first = Math.floor(top / FRAME_ROW_PX);
    for (const row of this.rows.slice(first, first + rowsInView)) {
      const y = row[0].branch.depth * FRAME_ROW_PX - top;
      for (const box of row) painter.paint(box, y);
      // These come last, as they are wider than the frames that they stand for.
      for (const box of row)
        if (isMarked && this.hidesMark(box, isMarked)) painter.paintMark(box, y);
    }

    this.hover(null);
    placeOutline(byId("flame-cursor"), this.boxOf(this.cursor));
  }

  /**
   * Whether frames too narrow to draw are marked, or have a match of the search below them.
   * @param {Box} box
   * @param {(func: number) => boolean} isMarked
   */
  hidesMark({ narrow }, isMarked) {
    if (!narrow) return false;
    if (narrow.some(({ func }) => isMarked(func))) return true;
    const towards = this.previewed === ROOT ? this.model.towardsMatches : null;
    return towards !== null && narrow.some((branch) => branch.touches(towards));
  }

  /** @param {Branch | null} branch */
  boxOf(branch) {
    return this.rows[branch?.depth ?? -1]?.find((box) => box.branch === branch);
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FRAME_ROW_PX)];
    return row?.findLast(({ x, width }) => x <= offsetX + 0.5 && offsetX < x + width);
  }

  /** @param {MouseEvent | null} event */
  hover(event) {
    const box = event ? this.boxAt(event) : undefined;
    placeOutline(byId("flame-hover"), box);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!event || !box) hideTooltip();
    else if (box.narrow) showTooltip(event, describeNarrow(this.model, box.narrow));
    else showTooltip(event, describeBranch(this.model, box.branch));
  }

  /** @param {Branch | null | undefined} branch */
  moveCursor(branch) {
    if (!branch) return;
    const { model } = this;
    const box = this.boxOf(branch);
    if (!box || box.narrow || box.width < FINDABLE_PX) zoomTo(model, branch);
    this.cursor = branch;
    this.scroller.classList.add("keyed");
    reveal(this.scroller, branch.depth * FRAME_ROW_PX, 2 * FRAME_ROW_PX);
    model.update({ selected: branch.func });
    byId("announcer").textContent = functionText(model, branch);
  }

  /** @param {1 | -1} step */
  moveToMatch(step) {
    const { matches, towardsMatches, tree } = this.model;
    if (!matches || !towardsMatches) return;
    const top = this.searched?.touches(towardsMatches) ? this.searched : tree;
    const found = this.#findBranches(top, matches, towardsMatches);
    const index = found.findIndex((branch) => branch === this.cursor);
    this.moveCursor(found.at(index < 0 ? 0 : (index + step) % found.length));
    this.searched = top;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { cursor, model } = this;
    if (!cursor || event.altKey || event.ctrlKey || event.metaKey) return;
    const row = this.rows[cursor.depth] ?? [];
    const index = row.findIndex((box) => box.branch === cursor);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.moveCursor(cursor.parent),
      ArrowDown: () =>
        this.moveCursor(cursor.children.find((child) => this.boxOf(child)) ?? cursor.children[0]),
      ArrowLeft: () => this.moveCursor(row[index - 1]?.branch),
      ArrowRight: () => this.moveCursor(row[index + 1]?.branch),
      Enter: () => zoomTo(model, cursor),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }
}
