// The side panel: the selected function or, without one, where to start looking.

import { hueColor, paletteFor } from "./colors.js";
import { selfPair, totalPair } from "./comparison.js";
import { figures, functionHeading, weightCells } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { fileName, formatCount } from "./format.js";
import { whenChanged } from "./memo.js";
import { functionName, longName, swatch } from "./names.js";
import { whyAbsent } from "./notice.js";
import { searchForModule } from "./pattern.js";
import { ROOT } from "./profile.js";
import { newerSourceWarning } from "./source.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./tally.js").Entry} Entry
 */

const MORE_ROWS = 200;

/**
 * A titled list that shows its first rows, and the others on request.
 * @template Item
 * @param {string} title
 * @param {Item[]} items
 * @param {number} firstRows
 * @param {(item: Item) => HTMLElement} makeRow
 * @param {Content} aside
 */
function section(title, items, firstRows, makeRow, aside = null) {
  if (!items.length) return null;
  const more = make("button", "link more");
  const heading = make("div", "heading", make("h2", "", title), aside);
  const element = make("section", { ariaLabel: title }, heading, more);
  let shown = 0;
  /** @param {number} count */
  const extend = (count) => {
    const rows = items.slice(shown, (shown += count)).map(makeRow);
    more.before(...rows);
    if (document.activeElement === more) rows[0].focus();
    more.textContent = `${formatCount(items.length - shown)} more`;
    if (shown >= items.length) more.remove();
  };
  more.onclick = () => extend(MORE_ROWS);
  extend(items.length === firstRows + 1 ? items.length : firstRows);
  return element;
}

export class Panel {
  element = byId("panel");
  #render = whenChanged(() => this.rebuild());

  /**
   * @param {Model} model
   * @param {(func: number) => void} preview marks a function in the graph while the mouse is on it
   */
  constructor(model, preview) {
    this.model = model;
    this.preview = preview;
  }

  render() {
    const { state, weights, matches, dark } = this.model;
    if (!this.element.hidden) this.#render(state.selected, state.view, weights, matches, dark);
  }

  rebuild() {
    const { selected } = this.model.state;
    this.preview(ROOT);
    fill(this.element, ...(selected === ROOT ? this.overview() : this.details(selected)));
    this.element.scrollTop = 0;
  }

  /**
   * @param {import("./comparison.js").Pair} pair
   * @param {Content} name
   * @param {Partial<HTMLButtonElement>} behaviour
   */
  row(pair, name, behaviour) {
    const [amount, share] = weightCells(this.model, pair);
    return make("button", { className: "row", ...behaviour }, share, name, amount);
  }

  /**
   * @param {Entry} entry
   * @param {"self" | "total"} kind
   */
  functionRow(entry, kind) {
    return this.row(
      kind === "self" ? selfPair(entry) : totalPair(entry),
      functionName(this.model, entry.key),
      {
        onclick: () => this.model.go({ selected: entry.key }),
        onpointermove: () => this.preview(entry.key),
        onpointerleave: () => this.preview(ROOT),
      },
    );
  }

  /** @param {Entry[]} entries */
  modules(entries) {
    const { model } = this;
    /** @type {Map<import("./profile.js").Module, number>} */
    const weights = new Map();
    for (const { key, self } of entries) {
      const { module } = model.profile.functions[key];
      if (module.name && self > 0) weights.set(module, (weights.get(module) ?? 0) + self);
    }
    const ranked = [...weights].sort((a, b) => b[1] - a[1]);
    return section("Modules by self", ranked, 7, ([{ name, hue }, weight]) => {
      const color = swatch(hueColor(paletteFor(model.dark), hue));
      const search = searchForModule(name);
      const onclick = () => model.go({ search: search === model.state.search ? "" : search });
      return this.row({ total: weight, part: 0 }, make("span", "name", color, name), { onclick });
    });
  }

  /**
   * @param {import("./comparison.js").Comparison} comparison
   * @param {Entry[]} entries
   */
  changes(comparison, entries) {
    const changed = entries
      .map((entry) => ({ entry, ...comparison.judge(selfPair(entry)) }))
      .filter(({ isNoise }) => !isNoise)
      .sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
    /** @type {(title: string, sign: number) => Content} */
    const list = (title, sign) => {
      const items = changed.filter(({ change }) => Math.sign(change) === sign);
      return section(title, items, 10, ({ entry }) => this.functionRow(entry, "self"));
    };
    const same = make("section", "origin", "No function changed by more than noise.");
    return changed.length ? [list("Grew by self", 1), list("Shrank by self", -1)] : [same];
  }

  /** @returns {Content[]} */
  overview() {
    const { functions, matches } = this.model;
    const { comparison } = this.model.profile;
    const entries = functions.entries();
    if (this.model.state.view === "functions")
      return [
        make("section", "origin", "Select a function for its callers, callees and lines."),
        this.modules(entries),
      ];
    if (comparison && !matches) return this.changes(comparison, entries);
    const kind = matches ? "total" : "self";
    const listed = functions.ranked(kind).filter(({ key }) => !matches || matches[key]);
    const title = matches ? "Matches by total" : "Functions by self";
    return [
      section(title, listed, 14, (entry) => this.functionRow(entry, kind)),
      this.modules(entries),
    ];
  }

  /** @param {import("./source.js").HotLine[]} lines heaviest first */
  lines(lines) {
    const known = lines.filter(({ line }) => line > 0);
    const onclick = () => this.model.show("source");
    /** @type {(entry: (typeof lines)[number]) => HTMLElement} */
    const makeRow = (entry) => {
      const { path, lines } = entry.file;
      const place = longName(`${fileName(path)}:${entry.line}`);
      const row = this.row(entry, place, { onclick });
      const text = lines.get(entry.line)?.trim();
      if (text) row.append(make("span", "code", text));
      return row;
    };
    const link = make("button", { className: "link", onclick }, "Source");
    const element = section("Hottest lines", known, 3, makeRow, link);
    if (known.some(({ file }) => file.isNewer)) element?.firstChild?.after(newerSourceWarning());
    return element;
  }

  /**
   * @param {number} func
   * @returns {Content[]}
   */
  details(func) {
    const { model } = this;
    const entry = model.functions.entry(func);
    const { callers, callees, lines, alwaysInlined } = model.around(func);
    const onclick = () => model.go({ selected: ROOT });
    /** @type {(title: string, entries: Entry[], view: string) => Content} */
    const neighbours = (title, entries, view) => {
      const graph = make("button", "link", "Graph");
      graph.title = `Merge all ${title.toLowerCase()} of this function into one flame graph`;
      graph.onclick = () => model.show(view, { root: func, zoom: [] });
      return section(title, entries, 5, (entry) => this.functionRow(entry, "total"), graph);
    };
    return [
      make(
        "section",
        { ariaLabel: "Selected function" },
        make("button", { className: "icon close", ariaLabel: "Deselect", onclick }, "×"),
        ...functionHeading(model, func, alwaysInlined),
        entry.total > 0
          ? figures(model, totalPair(entry), selfPair(entry))
          : make("p", "origin", whyAbsent(model, func)),
      ),
      model.state.view !== "source" && this.lines(lines),
      neighbours("Callers", callers, "inverted"),
      neighbours("Callees", callees, "flame"),
    ];
  }
}
