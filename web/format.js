// Numbers as the page shows them.

/** @type {Record<string, number>} */
const NS_PER_UNIT = { nanoseconds: 1, microseconds: 1e3, milliseconds: 1e6, seconds: 1e9 };

/** @type {Record<string, [number, string][]>} */
const SCALES = {
  nanoseconds: [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
    [1, "ns"],
  ],
  bytes: [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * Times and sizes get three digits and a unit; anything else is a count.
 * @param {number} weight
 * @param {string} unit
 */
export function formatWeight(weight, unit) {
  if (Object.hasOwn(NS_PER_UNIT, unit))
    [weight, unit] = [weight * NS_PER_UNIT[unit], "nanoseconds"];
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : [];
  const scale = scales.find(([size]) => weight >= size * 0.9995);
  if (!scale) return formatCount(weight);
  const [size, symbol] = scale;
  const decimals = size === 1 || weight / size >= 99.95 ? 0 : weight / size >= 9.995 ? 1 : 2;
  const value = Math.round((weight * 10 ** decimals) / size) / 10 ** decimals;
  return `${decimals ? value.toFixed(decimals) : formatCount(value)} ${symbol}`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  return formatWeight(ns, "nanoseconds");
}

/**
 * The local time of day.
 * @param {number} unixUs
 */
export function formatClock(unixUs, decimals = 0) {
  const step = 10 ** (6 - decimals);
  const us = Math.round(unixUs / step) * step;
  const fraction = ((us % 1e6) / 1e6).toFixed(decimals).slice(1);
  return new Date(Math.floor(us / 1000)).toTimeString().slice(0, 8) + fraction;
}

/**
 * A time on the timeline, with enough digits to tell apart times that are `stepNs` from each other.
 * A live page starts later at every reload, so it gives the time of day.
 * @param {import("./profile.js").Profile} profile
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatInstant({ summary }, ns, stepNs) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));
  if (summary.isLive) return formatClock(summary.startUnixUs + ns / 1000, decimals);
  return `${(ns / 1e9).toFixed(decimals)} s`;
}

/**
 * Only nothing is 0%, and only everything is 100%.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (part <= 0 || whole <= 0) return "0%";
  const percent = (100 * part) / whole;
  if (percent > 100 - 1e-9) return "100%";
  if (percent >= 99.95) return ">99.9%";
  return percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * FNV-1a, of 32 bits.
 * @param {string} text
 */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
