// The weight by process, thread or any other label, and by module or file.
// A search narrows a breakdown to the stacks that match.

import { byId, fill, make } from "./dom.js";
import { countChoices } from "./facets.js";
import { hasLocks, lockSheet } from "./locks.js";
import { longName } from "./names.js";
import { searchForModule } from "./pattern.js";
import { ROOT } from "./profile.js";
import { selfAndTotalColumns, textColumn, weightColumn } from "./sheets.js";
import { tallyFrames } from "./tally.js";
import { narrowWeights, weighLabelSets } from "./weights.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./sheets.js").Sheet} Sheet
 */

/** Comes before the name of a label that would pass for one of CODE_SPLITS. */
const LABEL_PREFIX = "label:";
const CODE_SPLITS = ["module", "file"];

/**
 * What this profile can be split by.
 * @param {Model} model
 */
function splitsOf({ facets, recorded }) {
  const labels = [...facets.values()]
    .filter((facet) => countChoices(facet) > 1)
    .map(({ name }) => (CODE_SPLITS.includes(name) ? LABEL_PREFIX + name : name));
  return [...labels, ...CODE_SPLITS.filter((name) => name !== "file" || recorded.files.size > 0)];
}

/** @param {Model} model */
export function chosenSplit(model) {
  const splits = splitsOf(model);
  return splits.includes(model.state.by) ? model.state.by : splits[0];
}

/**
 * @param {Model} model
 * @param {import("./facets.js").Facet} facet
 * @returns {Sheet}
 */
function labelSheet(model, facet) {
  const { profile, state, matchedStacks } = model;
  const { name, options } = facet;
  const chosen = state.filters.get(name);
  const rows = model
    .portions(facet, weighLabelSets(profile, state.range, matchedStacks))
    .filter(({ option, total }) => total > 0 && (chosen?.has(option.key) ?? true))
    .map((portion) => ({ ...portion, self: 0, selfPart: 0 }));
  const running = weightColumn(model, "Running", ({ total, part }) => ({
    total: total - part,
    part: 0,
  }));
  const ids = textColumn(name === "thread" ? "tid" : "pid", "note", (key) => options[key].note);
  return {
    columns: [
      weightColumn(model, "Total", (row) => row),
      ...(rows.some(({ part }) => part > 0) ? [running] : []),
      {
        ...textColumn(name === "pid" ? "process" : name, "name", (key) => options[key].name),
        cell: ({ key }) => [longName(options[key].name, options[key].fullName)],
      },
      ...(options.some(({ note }) => note) ? [ids] : []),
    ],
    rows,
    choose: (key) => {
      const filters = new Map(state.filters).set(name, new Set([options[key].key]));
      model.show("flame", { filters });
    },
  };
}

/**
 * @param {Model} model
 * @param {string} title
 * @param {(frame: number) => string} nameOf
 * @param {(name: string) => void} choose
 * @returns {Sheet}
 */
function codeSheet(model, title, nameOf, choose) {
  const { profile } = model;
  /** @type {Map<string, number>} */
  const keys = new Map();
  const keyOfFrame = profile.frames.func.map((_, frame) => {
    const key = keys.get(nameOf(frame)) ?? keys.size;
    keys.set(nameOf(frame), key);
    return key;
  });
  const names = [...keys.keys()];
  const weights = narrowWeights(profile, model.weights, model.matchedStacks);
  return {
    columns: [
      ...selfAndTotalColumns(model),
      textColumn(title, "name", (key) => names[key] || `(no ${title})`),
    ],
    rows: tallyFrames(profile, weights, keyOfFrame, names.length).entries(),
    choose: (key) => choose(names[key]),
  };
}

/**
 * @param {Model} model
 * @param {string} split
 * @returns {Sheet}
 */
export function breakdownSheet(model, split) {
  const { frames, functions, files } = model.profile;
  /** @type {(frame: number) => string} */
  const moduleOf = (frame) => functions[frames.func[frame]].module.name;
  /** @type {(frame: number) => string} */
  const pathOf = (frame) => files.get(frames.file[frame])?.path ?? "";
  /** @param {string} name */
  const listFunctions = (name) => model.show("functions", { search: searchForModule(name) });
  /** @param {string} path */
  const showHottestFunction = (path) => {
    const inFile = new Set(frames.func.filter((_, frame) => pathOf(frame) === path));
    const ranked = [...model.functions.ranked("self"), ...model.functions.ranked("total")];
    model.show("source", { selected: ranked.find(({ key }) => inFile.has(key))?.key ?? ROOT });
  };

  const facet = model.facets.get(split) ?? model.facets.get(split.slice(LABEL_PREFIX.length));
  if (facet && split === "lock" && hasLocks(model.recorded)) return lockSheet(model, facet);
  if (facet && !CODE_SPLITS.includes(split)) return labelSheet(model, facet);
  if (split === "file") return codeSheet(model, split, pathOf, showHottestFunction);
  return codeSheet(model, split, moduleOf, listFunctions);
}

export class SplitButtons {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.buttons = splitsOf(model).map((by) =>
      make("button", { className: "chip", value: by, onclick: () => model.go({ by }) }, by),
    );
    fill(byId("splits"), "By", ...this.buttons);
  }

  render() {
    byId("splits").hidden = this.model.state.view !== "breakdown";
    if (byId("splits").hidden) return;
    const chosen = chosenSplit(this.model);
    for (const button of this.buttons) button.ariaPressed = String(button.value === chosen);
  }
}
