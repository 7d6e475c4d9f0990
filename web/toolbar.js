// The tabs, the search box and the switches, and which parts of the page they leave in view.

import { amount, share, summarize } from "./describe.js";
import { byId, dropFrom, fill, make } from "./dom.js";
import { formatShare } from "./format.js";
import { ROOT } from "./profile.js";
import { markedWeight, markedWeightIn } from "./search.js";
import { VIEWS, viewsOf } from "./state.js";

/** The switches whose state is a word, or "" when they are off. */
const SWITCHES = /** @type {const} */ ([
  ["fold", "recursion", "folded"],
  ["hide-inlined", "inlined", "hidden"],
  ["hide-system", "system", "hidden"],
  ["show-interpreter", "interpreter", "shown"],
]);

/** @param {import("./model.js").Model} model */
function describeMatches(model) {
  const { matches, matchedStacks, weights, state } = model;
  if (!matches || !matchedStacks) return model.search.error;
  if (!matches.includes(1)) return "no match";
  const weight = markedWeight(weights.self, matchedStacks);
  if (model.profile.comparison) {
    const part = weights.part ? markedWeight(weights.part.self, matchedStacks) : 0;
    return `matched: ${summarize(model, { total: weight, part })}`;
  }
  const text = `${share(model, weight)} matched (${amount(model, weight)})`;
  if (!model.showsGraph || (model.zoomed.depth === 0 && state.root === ROOT)) return text;
  const inZoom = markedWeightIn(model.zoomed, weights.self, matchedStacks);
  return `${text}, ${formatShare(inZoom, model.zoomed.total)} of zoom`;
}

export class Toolbar {
  search = /** @type {HTMLInputElement} */ (byId("search"));
  hide = /** @type {HTMLInputElement} */ (byId("hide"));
  type = /** @type {HTMLSelectElement} */ (byId("type"));

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    const { search, hide, type } = this;
    const { frames, types, comparison } = model.recorded;
    for (const view of VIEWS) byId(`show-${view}`).onclick = () => model.show(view);
    search.oninput = () => model.update({ search: search.value, selected: ROOT });
    hide.oninput = () => model.update({ hide: hide.value, zoom: [] });
    type.onchange = () => model.go({ type: type.value });
    for (const [id, key, on] of SWITCHES)
      byId(id).onclick = () => model.go({ [key]: model.state[key] ? "" : on, zoom: [] });
    byId("switch-theme").onclick = () => model.update({ theme: model.dark ? "light" : "dark" });
    for (const part of /** @type {const} */ (["panel", "timeline"]))
      byId(`switch-${part}`).onclick = () =>
        model.update({ [part]: model.state[part] ? "" : "hidden" });

    dropFrom(byId("show-hiding"), byId("hiding"));
    fill(type, ...types.map(({ name }) => make("option", { value: name }, name)));
    // Next to a recording's time, the count of its samples says nothing new.
    type.hidden = types.every((other) => other === model.recorded.type || other.name === "samples");
    byId("hide-inlined").hidden = !frames.inlined.includes(1);
    // A comparison has no modules, by which most system frames are known.
    byId("hide-system").hidden = comparison !== null || !frames.system.includes(1);
    byId("show-interpreter").hidden = !frames.interpreter.includes(1);
    for (const view of VIEWS) byId(`show-${view}`).hidden = !viewsOf(model.recorded).includes(view);
  }

  renderHiding() {
    const { state, hiding } = this.model;
    for (const [id, key] of SWITCHES) byId(id).ariaPressed = String(state[key] !== "");
    if (this.hide.value !== state.hide) this.hide.value = state.hide;
    byId("hide-error").textContent = hiding.error;

    const hidden = [
      state.inlined && "inlined",
      state.system && "system",
      hiding.functions && state.hide,
    ].filter(Boolean);
    byId("show-hiding").textContent = hidden.length ? `Hide: ${hidden.join(", ")}` : "Hide";
    byId("show-hiding").classList.toggle("active", hidden.length > 0);
  }

  render() {
    const { model } = this;
    const { view, search, panel, timeline } = model.state;
    const { timed } = model.profile.samples;
    document.documentElement.dataset.theme = model.dark ? "dark" : "light";
    document.body.dataset.view = view;

    for (const name of VIEWS) byId(`show-${name}`).ariaPressed = String(name === view);
    if (this.search.value !== search) this.search.value = search;
    byId("matched").textContent = describeMatches(model);
    byId("matched").classList.toggle("warning", model.search.error !== "");
    this.type.value = model.typed.type.name;
    this.renderHiding();

    byId("flame").hidden = byId("crumbs").hidden = !model.showsGraph;
    byId("table").hidden = view !== "functions" && view !== "breakdown";
    byId("source").hidden = view !== "source";
    byId("panel").hidden = Boolean(panel);
    byId("timeline").hidden = Boolean(timeline) || !timed;
    byId("switch-timeline").hidden = !timed;
    byId("switch-panel").ariaPressed = String(!panel);
    byId("switch-timeline").ariaPressed = String(!timeline);
  }
}
