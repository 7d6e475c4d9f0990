// The keys that work anywhere. The graph, the table and the timeline handle their own arrows.

import { byId } from "./dom.js";
import { zoomTo } from "./flame.js";
import { ROOT } from "./profile.js";
import { VIEWS } from "./state.js";

/** @typedef {import("./model.js").Model} Model */

/** Keys that press a button of the page. */
const BUTTON_KEYS = new Map([
  ["1", "show-flame"],
  ["2", "show-inverted"],
  ["3", "show-functions"],
  ["d", "switch-theme"],
  ["p", "switch-panel"],
  ["t", "switch-timeline"],
  ["m", "magnify"],
  ["r", "fold"],
  ["i", "hide-inlined"],
  ["?", "show-help"],
]);

/**
 * Undoes the narrowest choice that is in force.
 * @param {Model} model
 */
function stepBack(model) {
  const { search, zoom, selected, root } = model.state;
  if (search) model.go({ search: "" });
  else if (zoom.length || selected !== ROOT) model.go({ zoom: [], selected: ROOT });
  else if (root !== ROOT) model.go({ root: ROOT });
  else byId("clear").click();
}

/**
 * @param {Model} model
 * @param {(step: 1 | -1) => void} nextMatch
 */
export function listenToKeys(model, nextMatch) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const focusView = () => byId(model.state.view === "functions" ? "table-rows" : "flame").focus();
  const focusSearch = () => {
    search.focus();
    search.select();
  };
  /** @type {Record<string, () => void>} */
  const anywhere = {
    "/": focusSearch,
    n: () => nextMatch(1),
    N: () => nextMatch(-1),
    Backspace: () => zoomTo(model, model.zoomed.parent ?? model.zoomed),
    Escape: () => stepBack(model),
  };
  /** @type {Record<string, () => void>} */
  const inSearch = { Enter: () => nextMatch(1), Escape: () => model.go({ search: "" }) };

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined}
   */
  const actionFor = ({ key, ctrlKey, metaKey, altKey, target }) => {
    if (ctrlKey || metaKey || altKey) return key === "f" && !altKey ? focusSearch : undefined;
    if (target === search) return inSearch[key];
    if (document.querySelector(":popover-open")) return undefined;
    const button = BUTTON_KEYS.get(key);
    return button ? () => byId(button).click() : anywhere[key];
  };

  document.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
    if (action !== focusSearch) focusView();
  });
  for (const view of VIEWS) byId(`show-${view}`).addEventListener("click", focusView);
  focusView();
}
