// Why a view is empty.

import { byId } from "./dom.js";
import { withoutIds } from "./facets.js";
import { ROOT } from "./profile.js";
import { formatRange } from "./range_picker.js";
import { weighLabelSets } from "./weights.js";

/** @typedef {import("./model.js").Model} Model */

/** @param {Model} model */
function whyNoSamples({ typed, facets, state: { filters, range } }) {
  if (!typed.samples.count) return "This profile has no samples.";
  if (!typed.samples.total) return `Every sample's ${typed.type.name} is 0.`;
  for (const [name, keys] of filters)
    if (!facets.get(name)?.options.some(({ key }) => keys.has(key)))
      return `This profile has no ${name} “${[...keys].map(withoutIds).join("” or “")}”.`;
  if (!range || weighLabelSets(typed, range, null).some((weight) => weight > 0))
    return "No samples pass these filters.";
  if (range[1] <= 0) return "This range is older than what the live page keeps.";
  const paused = facets.has("trigger")
    ? ", or the recording was between two windows of --duty"
    : "";
  return `Nothing was sampled from ${formatRange(typed, range)}: no thread ran${paused}.`;
}

/**
 * Why a function has no weight, although some samples pass the filters.
 * @param {Model} model
 * @param {number} func
 */
export function whyAbsent({ profile, recorded }, func) {
  const { shortName } = profile.functions[func];
  if (profile.nodes !== recorded.nodes && !profile.nodes.func.includes(func))
    return `${shortName} is hidden or folded away. Show all frames to see it.`;
  return `No sample that passes these filters is in ${shortName}.`;
}

/** @param {Model} model */
function whyEmpty(model) {
  const { state, matches } = model;
  if (model.total === 0) return whyNoSamples(model);
  if (model.showsGraph)
    return state.root !== ROOT && model.tree.total === 0 ? whyAbsent(model, state.root) : "";
  const listsMatches = matches && state.view !== "source";
  if (listsMatches && !model.functions.entries().some(({ key }) => matches[key]))
    return "Nothing that is shown matches the search.";
  return "";
}

/** @param {Model} model */
export function renderNotice(model) {
  const reason = whyEmpty(model);
  Object.assign(byId("notice"), { hidden: !reason, textContent: reason });
}
