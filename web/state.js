// What the reader has chosen, and its form in the URL's fragment.

import { resolveKey } from "./facets.js";
import { hashText } from "./format.js";
import { ROOT } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./weights.js").Span} Span
 * @typedef {object} State
 * @property {string} view one of VIEWS
 * @property {string} type the name of a sample type, or "" for the profile's own choice
 * @property {string} by what the breakdown splits by, or "" for the first that it offers
 * @property {string} search
 * @property {string} hide a pattern for functions to leave out
 * @property {number} root the function that the graph grows from
 * @property {number[]} zoom the functions that lead from the root to the widest frame
 * @property {number} selected the function in the side panel, or ROOT for none
 * @property {Span | null} range the time that counts
 * @property {Span | null} visible the time that the timeline shows
 * @property {import("./facets.js").Filters} filters
 * @property {string} sort a column of the table, after "-" if in reverse
 * @property {string} theme "light", "dark", or "" to follow the system
 * @property {string} recursion "folded" or ""
 * @property {string} inlined "hidden" or ""
 * @property {string} system "hidden" or ""
 * @property {string} interpreter "shown" or ""
 * @property {string} panel "hidden" or ""
 * @property {string} timeline "hidden" or ""
 */

export const VIEWS = ["flame", "inverted", "functions", "breakdown", "source"];

/**
 * Those that have something to show. A comparison keeps only the names of functions.
 * @param {Profile} profile
 */
export function viewsOf({ comparison, files, assemblies }) {
  const lacking = [comparison && "breakdown", files.size + assemblies.size === 0 && "source"];
  return VIEWS.filter((view) => !lacking.includes(view));
}

const TEXT_DEFAULTS = {
  view: "flame",
  type: "",
  by: "",
  search: "",
  hide: "",
  sort: "",
  recursion: "",
  inlined: "",
  system: "",
  interpreter: "",
  theme: "",
  panel: "",
  timeline: "",
};
const TEXT_KEYS = /** @type {(keyof typeof TEXT_DEFAULTS)[]} */ (Object.keys(TEXT_DEFAULTS));
const SPAN_KEYS = /** @type {const} */ (["range", "visible"]);
const FILTER_PREFIX = "only.";

/**
 * A live page starts later at every reload, so its links count time from 1970.
 * @param {Profile} profile
 */
function linkOriginUs({ summary }) {
  return summary.isLive ? summary.startUnixUs : 0;
}

/**
 * Made from names, so that a link also opens in another recording of the same program.
 * @param {import("./profile.js").Func} func
 */
function functionKey({ name, module }) {
  return hashText(`${module.name}\n${name}`).toString(36);
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function formatFragment(profile, state) {
  const { functions } = profile;
  const fields = new URLSearchParams();
  /** @type {(name: string, ids: number[]) => void} */
  const setFunctions = (name, ids) => {
    const keys = ids.filter((id) => id !== ROOT).map((id) => functionKey(functions[id]));
    if (keys.length) fields.set(name, keys.join("."));
  };

  for (const key of TEXT_KEYS) if (state[key] !== TEXT_DEFAULTS[key]) fields.set(key, state[key]);
  for (const key of SPAN_KEYS) {
    const span = state[key];
    const ms = span?.map((ns) => (linkOriginUs(profile) + ns / 1000) / 1000);
    if (ms) fields.set(key, ms.map((time) => time.toFixed(3)).join("-"));
  }
  for (const [name, keys] of state.filters)
    for (const key of keys) fields.append(FILTER_PREFIX + name, key);
  setFunctions("selected", [state.selected]);
  setFunctions("root", [state.root]);
  setFunctions("zoom", state.zoom);
  return `#${fields}`;
}

/**
 * @param {Profile} profile
 * @param {string | null} text
 * @returns {Span | null}
 */
function parseSpan(profile, text) {
  const [from, to] = (text ?? "")
    .split("-")
    .map((ms) => (Math.round(Number(ms) * 1000) - linkOriginUs(profile)) * 1000);
  const end = Math.min(to, profile.samples.endNs);
  return profile.samples.timed && from < end ? [from, end] : null;
}

/**
 * Whatever the fragment gets wrong keeps its default.
 * @param {Profile} profile
 * @param {Map<string, import("./facets.js").Facet>} facets
 * @param {string} fragment
 * @returns {State}
 */
export function parseFragment(profile, facets, fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  /** @type {Map<string, number> | undefined} */
  let ids;
  /** @type {(name: string) => number[]} */
  const getFunctions = (name) =>
    (fields.get(name)?.split(".") ?? []).map((key) => {
      ids ??= new Map(profile.functions.map((func, id) => [functionKey(func), id]));
      return ids.get(key) ?? ROOT;
    });

  const texts = { ...TEXT_DEFAULTS };
  for (const key of TEXT_KEYS) texts[key] = fields.get(key) ?? texts[key];
  if (!viewsOf(profile).includes(texts.view)) texts.view = TEXT_DEFAULTS.view;

  const filters = new Map();
  for (const [name, facet] of facets) {
    const keys = fields.getAll(FILTER_PREFIX + name).flatMap((key) => resolveKey(facet, key));
    if (keys.length) filters.set(name, new Set(keys));
  }
  return {
    ...texts,
    filters,
    range: parseSpan(profile, fields.get("range")),
    visible: parseSpan(profile, fields.get("visible")),
    selected: getFunctions("selected")[0] ?? ROOT,
    root: getFunctions("root")[0] ?? ROOT,
    zoom: getFunctions("zoom"),
  };
}
