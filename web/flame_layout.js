// Places the branches of a call tree in rows.

/**
 * @typedef {import("./branch.js").Branch} Branch
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {number} x
 * @property {number} width
 * @property {Branch[]} [narrow] set if the box stands for siblings too narrow to draw, of which
 *   `branch` is the first
 */

const NARROWEST_PX = 0.5;

/**
 * @param {Box} box
 * @param {number} pixelsPerWeight
 * @param {Box[]} row
 */
function placeChildren({ branch, x }, pixelsPerWeight, row) {
  const { children } = branch;
  for (let i = 0; i < children.length; i++) {
    const width = children[i].total * pixelsPerWeight;
    if (width < NARROWEST_PX) {
      const narrow = children.slice(i);
      const weight = narrow.reduce((sum, child) => sum + child.total, 0);
      row.push({ branch: children[i], x, width: weight * pixelsPerWeight, narrow });
      return;
    }
    row.push({ branch: children[i], x, width });
    x += width;
  }
}

/**
 * The zoomed branch and its ancestors fill the width.
 * @param {Branch} zoomed
 * @param {number} width
 * @param {number} rowLimit
 * @returns {Box[][]}
 */
export function layOut(zoomed, width, rowLimit) {
  /** @type {Box[][]} */
  const rows = zoomed.path().map((branch) => [{ branch, x: 0, width }]);
  while (rows.length < rowLimit) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1])
      if (!box.narrow) placeChildren(box, width / zoomed.total, row);
    if (!row.length) break;
    rows.push(row);
  }
  return rows;
}
