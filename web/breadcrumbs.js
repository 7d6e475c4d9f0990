// The path to the zoomed frame, and its weight.

import { summarize } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { zoomTo } from "./flame.js";
import { ROOT } from "./profile.js";

const MOST_CRUMBS = 64;

/** @param {import("./model.js").Model} model */
export function renderBreadcrumbs(model) {
  const { zoomed, state, profile } = model;
  const path = zoomed.path();
  /** @type {(label: string, title: string, onclick: () => void) => HTMLElement} */
  const crumb = (label, title, onclick) => make("button", { title, onclick }, label);
  /** @type {(branch: typeof zoomed) => HTMLElement} */
  const branchCrumb = (branch) => {
    const { name, shortName } = profile.functions[branch.func];
    const relation = state.view === "inverted" ? "callers" : "callees";
    const label = branch.depth === 0 ? `${relation} of ${shortName}` : shortName;
    return crumb(label, name, () => zoomTo(model, branch));
  };

  const below = state.root === ROOT ? path.slice(1) : path;
  const whole = () => model.go({ root: ROOT, zoom: [], selected: ROOT });
  const hadFocus = byId("crumbs").contains(document.activeElement);
  fill(byId("crumb-root"), crumb("all", "Show the whole graph", whole));
  const crumbs = byId("crumb-path");
  fill(crumbs, ...below.slice(-MOST_CRUMBS).map(branchCrumb));
  byId("crumb-weight").textContent = zoomed.total > 0 ? summarize(model, zoomed) : "";
  if (hadFocus) [...byId("crumbs").querySelectorAll("button")].at(-1)?.focus();
  if (below.length) crumbs.scrollLeft = crumbs.scrollWidth;
}
