// The ways to split a profile's samples: by process, thread, state or any other label.

import { abridgeCommands } from "./commands.js";
import { formatCount } from "./format.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {Map<string, string>} Labels
 * @typedef {Map<string, Set<string>>} Filters the chosen keys of each facet that is restricted
 * @typedef {{ key: string, name: string, note: string, fullName?: string }} Option
 *   `key` stands for it in the URL
 * @typedef {{ name: string, options: Option[], optionOf: number[] }} Facet
 *   `optionOf` gives an index in `options` for each label set that has samples
 * @typedef {{ key: number, option: Option, total: number, part: number }} Portion
 *   the weight of an option, whose index is `key`; `part` of it is blocked
 */

/** The key of samples that lack a label, as [unsampled] time may lack a thread. */
export const UNSET = "";

const BUILT_IN_LABELS = new Set(["process", "pid", "command", "thread", "tid", "state"]);

/** The end of the key of one process or thread, which no other recording shares. */
const IDS = /#\d*\.?\d*$/;

/**
 * @param {string} label
 * @returns {(labels: Labels) => Option}
 */
function labelNamed(label, unset = "(not set)") {
  return (labels) => {
    const value = labels.get(label);
    return { key: value ?? UNSET, name: value ?? unset, note: "" };
  };
}

/**
 * A process that calls exec keeps its id, so the name is part of the key.
 * @param {Labels} labels
 * @returns {Option}
 */
function pidOf(labels) {
  const name = labels.get("process") ?? "";
  const pid = labels.get("pid") ?? "";
  if (!pid) return { key: UNSET, name: "(no pid)", note: "" };
  return { key: `${name}#${pid}`, name: name || "process", note: pid };
}

/**
 * A thread that renames itself stays one thread, with the name that it is first given here.
 * @returns {(labels: Labels) => Option}
 */
function threadChooser() {
  /** @type {Map<string, Option>} */
  const known = new Map();
  return (labels) => {
    const [process, pid, name, tid] = ["process", "pid", "thread", "tid"].map(
      (label) => labels.get(label) ?? "",
    );
    if (!name && !tid) return { key: UNSET, name: "(no thread)", note: "" };
    const identity = `${pid} ${tid || name} ${process}`;
    const key = `${process}/${name}#${pid}.${tid}`;
    const option = known.get(identity) ?? { key, name: name || process || "thread", note: tid };
    known.set(identity, option);
    return option;
  };
}

/**
 * @param {string} name
 * @param {(labels: Labels) => Option} choose
 * @param {Map<number, Labels>} sets by id
 * @returns {Facet}
 */
function makeFacet(name, choose, sets) {
  /** @type {Map<string, number>} */
  const indexOf = new Map();
  /** @type {Facet} */
  const facet = { name, options: [], optionOf: [] };
  for (const [id, labels] of sets) {
    const option = choose(labels);
    const index = indexOf.get(option.key) ?? facet.options.push(option) - 1;
    indexOf.set(option.key, index);
    facet.optionOf[id] = index;
  }
  return facet;
}

/**
 * Processes of one name are one option, whose note is their pid or their number.
 * @param {Map<number, Labels>} sets
 * @param {Facet} pids
 */
function makeProcessFacet(sets, pids) {
  const facet = makeFacet("process", labelNamed("process", "(no process)"), sets);
  const members = facet.options.map(() => /** @type {Set<string>} */ (new Set()));
  facet.optionOf.forEach((index, id) => members[index].add(pids.options[pids.optionOf[id]].note));
  members.forEach((notes, index) => {
    notes.delete("");
    const note = notes.size > 1 ? `${formatCount(notes.size)} processes` : [...notes].join();
    facet.options[index].note = note;
  });
  return facet;
}

/** @param {Map<number, Labels>} sets */
function makeCommandFacet(sets) {
  const facet = makeFacet("command", labelNamed("command"), sets);
  const names = abridgeCommands(facet.options.map(({ name }) => name));
  const options = facet.options.map((option, i) => ({
    ...option,
    name: names[i],
    fullName: option.name,
  }));
  return { ...facet, options };
}

/**
 * The label sets that have samples, heaviest first.
 * @param {Profile} profile
 */
function usedLabelSets({ labelSets, samples }) {
  const weights = new Float64Array(labelSets.length);
  for (let i = 0; i < samples.count; i++) weights[samples.labelSet[i]] += samples.weight[i] || 1;
  const ids = [...labelSets.keys()].filter((id) => weights[id] > 0);
  return new Map(ids.sort((a, b) => weights[b] - weights[a]).map((id) => [id, labelSets[id]]));
}

/**
 * @param {Profile} profile
 * @returns {Map<string, Facet>}
 */
export function findFacets(profile) {
  const sets = usedLabelSets(profile);
  const labelled = profile.comparison ? [] : [...sets.values()];
  const names = new Set(labelled.flatMap((labels) => [...labels.keys()]));
  names.delete("allocated_at");
  const custom = [...names].filter((name) => !BUILT_IN_LABELS.has(name)).sort();
  const pids = makeFacet("pid", pidOf, sets);
  const processes = makeProcessFacet(sets, pids);
  const facets = [
    processes,
    makeCommandFacet(sets),
    ...(countChoices(pids) > countChoices(processes) ? [pids] : []),
    makeFacet("thread", threadChooser(), sets),
    ...["state", ...custom].map((name) => makeFacet(name, labelNamed(name), sets)),
  ];
  return new Map(facets.map((facet) => [facet.name, facet]));
}

/**
 * Time without a process or thread is not a choice that is worth a menu.
 * @param {Facet} facet
 */
export function countChoices({ name, options }) {
  return options.filter(({ key }) => key !== UNSET || !BUILT_IN_LABELS.has(name)).length;
}

/**
 * The keys that one from a link stands for: itself or, in a recording whose processes and threads
 * have other ids, all those of the same name. One that names nothing stays, and matches nothing.
 * @param {Facet} facet
 * @param {string} key
 */
export function resolveKey({ name, options }, key) {
  const keys = options.map((option) => option.key);
  if (keys.includes(key) || (name !== "thread" && name !== "pid")) return [key];
  const namesakes = keys.filter((other) => withoutIds(other) === withoutIds(key));
  return namesakes.length ? namesakes : [key];
}

/** @param {string} key */
export function withoutIds(key) {
  return key.replace(IDS, "");
}

/**
 * Marks the label sets that pass every filter but that of the facet `except`.
 * @param {Profile} profile
 * @param {Map<string, Facet>} facets
 * @param {Filters} filters
 * @param {Facet} [except]
 */
export function allowedLabelSets({ labelSets }, facets, filters, except) {
  const allowed = new Uint8Array(labelSets.length).fill(1);
  for (const [name, keys] of filters) {
    const facet = facets.get(name);
    if (facet === except) continue;
    facet?.optionOf.forEach((index, id) => {
      if (!keys.has(facet.options[index].key)) allowed[id] = 0;
    });
  }
  return allowed;
}

/**
 * The weight of every option, in their order.
 * @param {Profile} profile
 * @param {Facet} facet
 * @param {Uint8Array} allowed by label set
 * @param {Float64Array} weights by label set
 * @returns {Portion[]}
 */
export function weighOptions({ blocked }, { options, optionOf }, allowed, weights) {
  const portions = options.map((option, key) => ({ key, option, total: 0, part: 0 }));
  optionOf.forEach((index, id) => {
    portions[index].total += allowed[id] * weights[id];
    portions[index].part += allowed[id] * blocked[id] * weights[id];
  });
  return portions;
}

/** @param {Portion[]} portions */
export function sumPortions(portions) {
  return portions.reduce((sum, { total }) => sum + total, 0);
}
