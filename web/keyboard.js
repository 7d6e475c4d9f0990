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
  ["4", "show-breakdown"],
  ["5", "show-source"],
  ["d", "switch-theme"],
  ["p", "switch-panel"],
  ["t", "switch-timeline"],
  ["m", "magnify"],
  ["r", "fold"],
  ["i", "hide-inlined"],
  ["s", "hide-system"],
  ["h", "show-hiding"],
  ["?", "show-help"],
]);

function focusView() {
  ["flame", "table-rows", "source-lines"]
    .map(byId)
    .find((view) => view.checkVisibility())
    ?.focus();
}

/**
 * Redraws. If that takes away what had the focus, the part of the page around it gets the focus, or
 * else the view, so that the keys go on working.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const around = document.activeElement?.parentElement?.closest("[tabindex]");
  const isLost = () =>
    document.activeElement === document.body || !document.activeElement?.checkVisibility();
  const wasLost = isLost();
  redraw();
  if (wasLost || !isLost()) return;
  if (around instanceof HTMLElement && around.checkVisibility()) around.focus();
  else focusView();
}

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
  /** @param {1 | -1} step */
  const goToMatch = (step) => {
    nextMatch(step);
    focusView();
  };
  const leaveSearch = () => {
    model.go({ search: "" });
    focusView();
  };
  const focusSearch = () => {
    search.focus();
    search.select();
  };
  /** @type {Record<string, () => void>} */
  const anywhere = {
    "/": focusSearch,
    n: () => goToMatch(1),
    N: () => goToMatch(-1),
    Backspace: () => model.showsGraph && zoomTo(model, model.zoomed.parent ?? model.zoomed),
    Escape: () => stepBack(model),
  };
  /** @type {Record<string, () => void>} */
  const inSearch = { Enter: () => goToMatch(1), Escape: leaveSearch };

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined}
   */
  const actionFor = ({ key, ctrlKey, metaKey, altKey, target }) => {
    if (ctrlKey || metaKey || altKey) return key === "f" && !altKey ? focusSearch : undefined;
    if (target === search) return inSearch[key];
    if (document.querySelector(":popover-open")) return undefined;
    const button = BUTTON_KEYS.get(key);
    return button && !byId(button).hidden ? () => byId(button).click() : anywhere[key];
  };

  document.addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  for (const view of VIEWS) byId(`show-${view}`).addEventListener("click", focusView);
  focusView();
}
