// The menus that restrict the samples by process, thread, state or label.

import { amount, weightCells } from "./describe.js";
import { byId, dropFrom, fill, make } from "./dom.js";
import { UNSET, countChoices, sumPortions } from "./facets.js";
import { formatCount, formatShare } from "./format.js";
import { longName } from "./names.js";
import { formatRange } from "./range_picker.js";

/** @typedef {import("./model.js").Model} Model */

const MOST_OPTIONS = 200;
const FEW_OPTIONS = 10;

class FilterMenu {
  /** @type {Map<string, HTMLInputElement>} */
  checkboxes = new Map();

  /**
   * @param {Model} model
   * @param {import("./facets.js").Facet} facet
   */
  constructor(model, facet) {
    this.model = model;
    this.facet = facet;
    this.options = make("div", "options");
    this.finder = make("input", {
      type: "search",
      placeholder: "Find",
      hidden: facet.options.length <= FEW_OPTIONS,
      oninput: () => this.listOptions(),
    });
    const all = make(
      "button",
      { className: "link", onclick: () => model.restrict(facet.name, []) },
      "Show all",
    );
    this.menu = make("div", { className: "menu", popover: "auto" }, this.finder, this.options, all);
    this.menu.addEventListener("beforetoggle", () => this.listOptions());
    this.button = make("button", {
      className: "chip menu-button",
      popoverTargetElement: this.menu,
    });
    dropFrom(this.button, this.menu);
  }

  /** Those that have weight under the range and the other filters, and any that are chosen. */
  listOptions() {
    const { model, facet } = this;
    const wanted = this.finder.value.toLowerCase();
    const chosen = model.state.filters.get(facet.name);
    const portions = model.portions(facet);
    const whole = sumPortions(portions);
    const found = portions
      .filter(({ option, total }) => total > 0 || chosen?.has(option.key))
      .filter(({ option }) =>
        `${option.fullName ?? option.name} ${option.note}`.toLowerCase().includes(wanted),
      )
      .sort(
        (a, b) =>
          Number(a.option.key === UNSET) - Number(b.option.key === UNSET) || b.total - a.total,
      );
    this.checkboxes.clear();
    const rows = found.slice(0, MOST_OPTIONS).map((portion) => {
      const { key, name, note, fullName } = portion.option;
      const checkbox = make("input", {
        type: "checkbox",
        onchange: () => model.toggle(facet.name, key),
      });
      this.checkboxes.set(key, checkbox);
      const cells = weightCells(model, portion, whole);
      return make(
        "label",
        "",
        checkbox,
        longName(name, fullName),
        make("span", "note", note),
        ...cells,
      );
    });
    const unlisted = found.length - rows.length;
    fill(this.options, ...rows, unlisted > 0 && make("p", "hint", `${formatCount(unlisted)} more`));
    this.render();
  }

  render() {
    const { name, options } = this.facet;
    const chosen = this.model.state.filters.get(name);
    const only = chosen?.size === 1 && options.find(({ key }) => chosen.has(key));
    const choice = only ? only.name : `${chosen?.size} of ${options.length}`;
    this.button.textContent = chosen ? `${name}: ${choice}` : name;
    this.button.classList.toggle("active", Boolean(chosen));
    for (const [key, checkbox] of this.checkboxes) checkbox.checked = chosen?.has(key) ?? false;
  }
}

export class Filters {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.menus = [...model.facets.values()]
      .filter((facet) => countChoices(facet) > 1)
      .map((facet) => new FilterMenu(model, facet));
    fill(byId("menus"), ...this.menus.flatMap(({ button, menu }) => [button, menu]));
    byId("range-chip").onclick = () => model.go({ range: null });
    byId("clear").onclick = () => model.go({ range: null, visible: null, filters: new Map() });
  }

  render() {
    const { model } = this;
    const { range, filters } = model.state;
    for (const menu of this.menus) menu.render();
    byId("range-chip").hidden = !range;
    byId("range-chip").textContent = range ? formatRange(model.recorded, range) : "";
    byId("shown").hidden = byId("clear").hidden = !range && !filters.size;
    const share = formatShare(model.total, model.wholeWeight);
    const expired = range && range[0] < 0 ? "; the range's start is no longer kept" : "";
    byId("shown").textContent = `${amount(model, model.total)}, ${share} of the profile${expired}`;
  }
}
