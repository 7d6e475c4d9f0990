// Lines of source or of assembly, each beside its weight.

import { amount, share } from "./describe.js";
import { make } from "./dom.js";

/**
 * @param {import("./model.js").Model} model
 * @param {{ self: number, total: number } | undefined} weights
 * @param {number} most the greatest total in the listing
 * @param {string} place a line's number, or an address
 * @param {import("./dom.js").Content[]} code
 */
export function listingRow(model, weights, most, place, ...code) {
  const { self = 0, total = 0 } = weights ?? {};
  const row = make(
    "tr",
    total > 0 && total === most ? "hottest" : "",
    make("td", "", self > 0 && share(model, self)),
    make("td", "", total > 0 && share(model, total)),
    make("td", "amount", total > 0 && amount(model, total)),
    make("td", "line", place),
    make("td", "code", ...code),
  );
  if (total > 0) row.style.setProperty("--heat", `${45 * Math.min(1, total / most)}%`);
  return row;
}

/**
 * @param {string} title
 * @param {import("./dom.js").Content} warning
 * @param {string} placeHeading
 * @param {HTMLElement[]} rows
 */
export function listing(title, warning, placeHeading, rows) {
  const headings = ["Self", "Total", "", placeHeading, ""].map((text) => make("th", "", text));
  return make(
    "section",
    "listing",
    make("div", "listing-title", make("div", "origin", title), warning),
    make("table", "", make("tr", "", ...headings), ...rows),
  );
}

/**
 * Brings a row to the middle of its pane.
 * @param {HTMLElement} pane
 * @param {Element | null | undefined} row
 */
export function scrollToRow(pane, row = pane.querySelector(".hottest")) {
  const top = (row?.getBoundingClientRect().top ?? -Infinity) - pane.getBoundingClientRect().top;
  pane.scrollTop = Math.max(0, pane.scrollTop + top - pane.clientHeight / 2);
}
