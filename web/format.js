// Numbers as the page shows them.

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
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : [];
  const scale = scales.find(([size]) => weight >= size * 0.9995);
  if (!scale) return formatCount(weight);
  const value = weight / scale[0];
  const whole = scale[0] === 1 || value >= 99.95;
  return `${whole ? formatCount(value) : value.toFixed(value >= 9.995 ? 1 : 2)} ${scale[1]}`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  return formatWeight(ns, "nanoseconds");
}

/**
 * A time on the timeline, with enough digits to tell apart times that are `stepNs` from each other.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatInstant(ns, stepNs) {
  const decimals = Math.min(6, Math.max(0, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));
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
