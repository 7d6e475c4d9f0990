// Paints the rows of a flame graph that are in view.

import { changeColor, functionColor, paletteFor, stripes } from "./colors.js";
import { Kind, ROOT } from "./profile.js";

/**
 * @typedef {import("./flame_layout.js").Box} Box
 * @typedef {import("./model.js").Model} Model
 */

export const FRAME_ROW_PX = 19;
const FRAME_PX = FRAME_ROW_PX - 1;
const PADDING_PX = 4;
const NARROWEST_LABEL_PX = 22;
const FONT = "12px system-ui, sans-serif";

/** @type {Map<string, number>} */
const characterWidths = new Map();

/**
 * The longest start of the text that fits. Measuring whole strings would take most of a repaint.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function fittingStart(context, text, room) {
  let length = 0;
  for (const character of text) {
    const width = characterWidths.get(character) ?? context.measureText(character).width;
    characterWidths.set(character, width);
    if ((room -= width) < 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}

/**
 * Gives up namespaces or an address's module first, since the end of a name says the most.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitName(context, name, room) {
  const ellipsisPx = 9;
  let label = name;
  while (fittingStart(context, label, room) !== label) {
    const qualifier = /^[\w$]+(<[^<>]*>)?::(?=\w|~)|^\S+\+(?=0x)/.exec(label);
    if (!qualifier) {
      const start = fittingStart(context, label, room - ellipsisPx);
      return start.length > 1 ? `${start}…` : "";
    }
    label = label.slice(qualifier[0].length);
  }
  return label;
}

export class FlamePainter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Model} model
   * @param {((func: number) => boolean) | null} isMarked if set, all other functions fade
   */
  constructor(context, model, isMarked) {
    this.context = context;
    this.model = model;
    this.isMarked = isMarked;
    this.profile = model.profile;
    this.palette = paletteFor(model.dark);
    this.stripes = stripes(context, this.palette.stripe);
    this.zoomDepth = model.zoomed.depth;
    this.italic = false;
    context.font = FONT;
    context.textBaseline = "middle";
  }

  /**
   * @param {string | CanvasPattern} style
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  bar(style, x, y, width, height = FRAME_PX) {
    this.context.fillStyle = style;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * @param {Box} box
   * @param {number} y
   */
  paintMark({ x, width }, y) {
    this.bar(this.palette.match, x, y + FRAME_PX / 2, Math.max(width, 2), FRAME_PX / 2);
  }

  /**
   * @param {Box} box
   * @param {number} y
   */
  paint(box, y) {
    const { palette, isMarked } = this;
    const { branch, narrow } = box;
    // A wide box gets sharp edges and a gap. A narrow one keeps its exact share of a pixel.
    const sharp = box.width >= 3;
    const x = sharp ? Math.round(box.x) : box.x;
    const width = sharp ? Math.round(box.x + box.width) - x - 1 : box.width;

    if (narrow) {
      this.bar(palette.narrow, x, y, width);
      return;
    }
    const marked = isMarked?.(branch.func) ?? false;
    const faded = !marked && (isMarked !== null || branch.depth < this.zoomDepth);
    this.bar(marked ? palette.match : this.color(branch, faded), x, y, width);
    this.decorate(branch, x, y, width, marked);
    if (width >= NARROWEST_LABEL_PX) this.label(branch, x, y, width, faded);
  }

  /**
   * @param {Box["branch"]} branch
   * @param {boolean} faded
   */
  color(branch, faded) {
    const { profile } = this;
    if (profile.comparison) return changeColor(this.palette, profile.comparison, branch, faded);
    return functionColor(this.palette, profile, branch.func, { inlined: branch.inlined, faded });
  }

  /**
   * @param {Box["branch"]} branch
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {boolean} marked
   */
  decorate({ func, total, part }, x, y, width, marked) {
    const { context, palette, profile, model } = this;
    const { kind } = profile.functions[func];
    if (part > 0 && !profile.comparison) {
      const blockedPx = (width * part) / total;
      if (!marked) this.bar(palette.blocked, x + width - blockedPx, y, blockedPx);
      this.bar(this.stripes, x + width - blockedPx, y, blockedPx);
    }
    if (kind === Kind.TRUNCATED) this.bar(this.stripes, x, y, width);
    if (kind === Kind.JIT) this.bar(palette.jitLine, x, y + FRAME_PX - 2, width, 2);
    if (func === model.state.selected && func !== ROOT) {
      context.strokeStyle = palette.outline;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(0, width - 1), FRAME_PX - 1);
    }
  }

  /**
   * @param {Box["branch"]} branch
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {boolean} faded
   */
  label({ func, inlined }, x, y, width, faded) {
    const { context, palette } = this;
    const room = width - PADDING_PX - 2;
    if (inlined !== this.italic) context.font = inlined ? `italic ${FONT}` : FONT;
    this.italic = inlined;
    context.fillStyle = faded ? palette.quietText : palette.text;
    const name = fitName(context, this.profile.functions[func].shortName, room);
    context.fillText(name, x + PADDING_PX, y + FRAME_PX / 2 + 1, room);
  }
}
