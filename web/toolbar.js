// The tabs, the search box and the switches, and which parts of the page they leave in view.

import { amount, share, summarize } from "./describe.js";
import { byId } from "./dom.js";
import { formatShare } from "./format.js";
import { ROOT } from "./profile.js";
import { markedWeight, markedWeightIn } from "./search.js";
import { VIEWS } from "./state.js";

/** @param {import("./model.js").Model} model */
function describeMatches(model) {
  const { matches, matchedStacks, weights, state } = model;
  if (!matches || !matchedStacks) return "";
  if (!matches.includes(1)) return "no match";
  const weight = markedWeight(weights.self, matchedStacks);
  if (model.profile.comparison) {
    const part = weights.part ? markedWeight(weights.part.self, matchedStacks) : 0;
    return `matched: ${summarize(model, { total: weight, part })}`;
  }
  const text = `${share(model, weight)} matched (${amount(model, weight)})`;
  if (state.view === "functions" || (model.zoomed.depth === 0 && state.root === ROOT)) return text;
  const inZoom = markedWeightIn(model.zoomed, weights.self, matchedStacks);
  return `${text}, ${formatShare(inZoom, model.zoomed.total)} of zoom`;
}

export class Toolbar {
  search = /** @type {HTMLInputElement} */ (byId("search"));

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    for (const view of VIEWS) byId(`show-${view}`).onclick = () => model.show(view);
    this.search.oninput = () => model.update({ search: this.search.value, selected: ROOT });
    byId("fold").onclick = () =>
      model.go({ recursion: model.state.recursion ? "" : "folded", zoom: [] });
    byId("hide-inlined").hidden = !model.profile.frames.inlined.includes(1);
    byId("hide-inlined").onclick = () =>
      model.go({ inlined: model.state.inlined ? "" : "hidden", zoom: [] });
    byId("switch-theme").onclick = () => model.update({ theme: model.dark ? "light" : "dark" });
    for (const part of /** @type {const} */ (["panel", "timeline"]))
      byId(`switch-${part}`).onclick = () =>
        model.update({ [part]: model.state[part] ? "" : "hidden" });
  }

  render() {
    const { model } = this;
    const { view, search, recursion, inlined, panel, timeline } = model.state;
    const { timed } = model.profile.samples;
    document.documentElement.dataset.theme = model.dark ? "dark" : "light";
    document.body.dataset.view = view;

    for (const name of VIEWS) byId(`show-${name}`).ariaPressed = String(name === view);
    if (this.search.value !== search) this.search.value = search;
    byId("matched").textContent = describeMatches(model);

    byId("flame").hidden = byId("crumbs").hidden = view === "functions";
    byId("table").hidden = view !== "functions";
    byId("panel").hidden = Boolean(panel);
    byId("timeline").hidden = Boolean(timeline) || !timed;
    byId("switch-timeline").hidden = !timed;
    byId("fold").ariaPressed = String(recursion !== "");
    byId("hide-inlined").ariaPressed = String(inlined !== "");
    byId("switch-panel").ariaPressed = String(!panel);
    byId("switch-timeline").ariaPressed = String(!timeline);
    byId("notice").hidden = model.total > 0;
    byId("notice").textContent =
      model.wholeWeight > 0 ? "No samples pass these filters." : "This profile has no samples.";
  }
}
