// What differs when the page compares two profiles. Every `total` is then the weight in both
// together, and every `part` the weight in the earlier one.

import { make } from "./dom.js";
import { formatShare, formatWeight } from "./format.js";

/**
 * @typedef {import("./reader.js").Reader} Reader
 * @typedef {{ total: number, part: number, func?: number, isSelf?: boolean }} Pair
 *   `func` is set if the weight is one function's, or a part of it
 * @typedef {ReturnType<typeof readLimit>} Limit
 * @typedef {ReturnType<typeof readSide>} Side
 */

export const GREW_HUE = 6;
export const SHRANK_HUE = 214;

/** Sums of scaled weights are equal if they differ by less than this share. */
const ROUNDING = 1e-9;

/**
 * C writes an unbounded one as "inf".
 * @param {Reader} reader
 */
function readReal(reader) {
  return Number(reader.text().replace("inf", "Infinity"));
}

/**
 * `scale` turns the sum of a side's runs into the weight that is compared.
 * @param {Reader} reader
 */
function readSide(reader) {
  return {
    path: reader.text(),
    runs: reader.number(),
    scale: readReal(reader),
    firstUnixMs: reader.signed(),
    lastUnixMs: reader.signed(),
    samples: reader.signed(),
  };
}

/** @param {Reader} reader */
function readLimit(reader) {
  const [weight, margin, grain, heaviest] = [0, 1, 2, 3].map(() => readReal(reader));
  return { weight, margin, grain, heaviest };
}

/**
 * The rule of src/report/noise.h.
 * @param {Limit} limit
 * @param {number} before
 * @param {number} after
 */
export function isWithin(limit, before, after) {
  const weight = Math.abs(before) + Math.abs(after);
  const isWhole = weight >= limit.weight * (1 - ROUNDING);
  const allowed = isWhole ? limit.margin : Math.sqrt(limit.grain * weight) + limit.heaviest;
  return Math.abs(after - before) <= allowed + weight * 1e-12;
}

export class Comparison {
  /** @param {Reader} reader */
  constructor(reader) {
    this.before = readSide(reader);
    this.after = readSide(reader);
    this.notes = reader.list(() => reader.text());
    /** By function; the first is of the whole profile. */
    this.limits = reader.list(() => ({ self: readLimit(reader), total: readLimit(reader) }));
  }

  /**
   * Hiding can give a function more weight than its own, for which its limit was worked out.
   * @param {Pair} pair
   */
  limitFor({ total, func = -1, isSelf }) {
    const own = this.limits[func]?.[isSelf ? "self" : "total"];
    return own && total <= own.weight * (1 + ROUNDING) ? own : this.limits[0].total;
  }

  /** @param {Pair} pair */
  judge(pair) {
    const { total, part } = pair;
    const [before, after] = [part, total - part > total * 1e-12 ? total - part : 0];
    const change = Math.abs(after - before) > total * 1e-12 ? after - before : 0;
    return { before, after, change, isNoise: isWithin(this.limitFor(pair), before, after) };
  }

  /**
   * @param {Pair} pair
   * @param {string} unit
   */
  changeText(pair, unit) {
    const { change } = this.judge(pair);
    return (change > 0 ? "+" : change < 0 ? "−" : "") + formatWeight(Math.abs(change), unit);
  }

  /** @param {Pair} pair */
  relativeText(pair) {
    const { before, after, change, isNoise } = this.judge(pair);
    if (!change) return "same";
    if (isNoise) return "noise";
    if (!before || !after) return before ? "gone" : "new";
    if (after >= 2 * before) return `×${(after / before).toFixed(1)}`;
    return (change > 0 ? "+" : "−") + formatShare(Math.abs(change), before);
  }

  /**
   * @param {Pair} pair
   * @param {string} text
   */
  tinted(pair, text) {
    const { change, isNoise } = this.judge(pair);
    return make("span", `change ${isNoise ? "note" : change > 0 ? "grew" : "shrank"}`, text);
  }
}

/**
 * @param {import("./tally.js").Entry} entry of a function
 * @returns {Pair}
 */
export function selfPair({ key, self, selfPart }) {
  return { total: self, part: selfPart, func: key, isSelf: true };
}

/**
 * @param {import("./tally.js").Entry} entry of a function
 * @returns {Pair}
 */
export function totalPair({ key, total, part }) {
  return { total, part, func: key };
}
