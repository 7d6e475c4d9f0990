// The ways to split a profile's samples: by process, thread, state or any other label.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {Map<string, string>} Labels
 * @typedef {{ key: string, name: string, note: string }} Choice `key` stands for it in the URL
 * @typedef {Choice & { weight: number, running: number }} Option
 * @typedef {{ name: string, options: Option[], optionOf: Option[] }} Facet
 *   `options` is heaviest first, and `optionOf` is indexed by label set
 */

/** The key of samples that lack a label, as [unsampled] time may lack a thread. */
export const UNSET = "";

const BUILT_IN_LABELS = new Set(["process", "pid", "thread", "tid", "state"]);

/**
 * A process that calls exec keeps its id, so the name is part of the key.
 * @param {Labels} labels
 * @returns {Choice}
 */
function processOf(labels) {
  const name = labels.get("process") ?? "";
  const pid = labels.get("pid") ?? "";
  if (!name && !pid) return { key: UNSET, name: "(no process)", note: "" };
  return { key: `${pid}:${name}`, name: name || "process", note: pid };
}

/**
 * A thread that renames itself stays one thread.
 * @param {Labels} labels
 * @returns {Choice}
 */
function threadOf(labels) {
  const name = labels.get("thread") ?? "";
  const tid = labels.get("tid") ?? "";
  if (!name && !tid) return { key: UNSET, name: "(no thread)", note: "" };
  const process = processOf(labels);
  return {
    key: `${process.key}:${tid || name}`,
    name: name || labels.get("process") || "thread",
    note: tid,
  };
}

/**
 * @param {string} name
 * @returns {(labels: Labels) => Choice}
 */
function labelNamed(name) {
  return (labels) => {
    const value = labels.get(name);
    return { key: value ?? UNSET, name: value ?? "(not set)", note: "" };
  };
}

/**
 * @param {string} name
 * @param {(labels: Labels) => Choice} choose
 * @param {{ id: number, labels: Labels, weight: number, blocked: number }[]} sets heaviest first
 * @returns {Facet}
 */
function makeFacet(name, choose, sets) {
  /** @type {Map<string, Option>} */
  const byKey = new Map();
  const optionOf = new Array(sets.length);
  for (const { id, labels, weight, blocked } of sets) {
    const choice = choose(labels);
    let option = byKey.get(choice.key);
    if (!option) byKey.set(choice.key, (option = { ...choice, weight: 0, running: 0 }));
    option.weight += weight;
    if (!blocked) option.running += weight;
    optionOf[id] = option;
  }
  const options = [...byKey.values()].filter((option) => option.weight > 0);
  return { name, options: options.sort((a, b) => b.weight - a.weight), optionOf };
}

/**
 * @param {Profile} profile
 * @returns {Map<string, Facet>}
 */
export function findFacets({ comparison, labelSets, blocked, samples }) {
  const weights = new Float64Array(labelSets.length);
  for (let i = 0; i < samples.count; i++) weights[samples.labelSet[i]] += samples.weight[i];
  const sets = labelSets
    .map((labels, id) => ({ id, labels, weight: weights[id], blocked: blocked[id] }))
    .sort((a, b) => b.weight - a.weight);

  const names = new Set(comparison ? [] : labelSets.flatMap((labels) => [...labels.keys()]));
  const custom = [...names].filter((name) => !BUILT_IN_LABELS.has(name)).sort();
  const facets = [
    makeFacet("process", processOf, sets),
    makeFacet("thread", threadOf, sets),
    ...["state", ...custom].map((name) => makeFacet(name, labelNamed(name), sets)),
  ];
  return new Map(facets.map((facet) => [facet.name, facet]));
}

/**
 * Whether there is anything to choose. Time without a process or thread is not worth a menu.
 * @param {Facet} facet
 */
export function hasChoice({ name, options }) {
  return options.filter(({ key }) => key !== UNSET || !BUILT_IN_LABELS.has(name)).length > 1;
}

/**
 * Marks the label sets that pass every filter.
 * @param {Profile} profile
 * @param {Map<string, Facet>} facets
 * @param {Map<string, Set<string>>} filters the chosen keys of each facet that is restricted
 */
export function allowedLabelSets({ labelSets }, facets, filters) {
  const allowed = new Uint8Array(labelSets.length).fill(1);
  for (const [name, keys] of filters) {
    facets.get(name)?.optionOf.forEach((option, id) => {
      if (!keys.has(option.key)) allowed[id] = 0;
    });
  }
  return allowed;
}
