// What differs when the page compares two profiles. Every `total` is then the weight in both
// together, and every `part` the weight in the earlier one.

import { make } from "./dom.js";
import { formatShare, formatWeight } from "./format.js";

/** @typedef {{ total: number, part: number }} Pair */

export const GREW_HUE = 6;
export const SHRANK_HUE = 214;

export class Comparison {
  /** @param {import("./reader.js").Reader} reader */
  constructor(reader) {
    this.scale = Number(reader.text());
    this.beforeSampleWeight = Number(reader.text());
    this.afterSampleWeight = Number(reader.text());
    this.sigmas = reader.number();
  }

  /**
   * The test for noise is that of src/report/noise.h.
   * @param {Pair} pair
   */
  judge({ total, part }) {
    const [before, after] = [part, Math.max(0, total - part)];
    const variance = before * this.beforeSampleWeight + after * this.afterSampleWeight;
    const rounding = total * 1e-12;
    const change = Math.abs(after - before) > rounding ? after - before : 0;
    return {
      before,
      after,
      change,
      isNoise: Math.abs(change) <= this.sigmas * Math.sqrt(variance),
    };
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

/** @param {import("./tally.js").Entry} entry */
export function selfPair({ self, selfPart }) {
  return { total: self, part: selfPart };
}
