// The profile and the reader's choices, and everything that follows from the two. Views read it,
// and change it only through update().

import { growTree } from "./branch.js";
import { allowedLabelSets, findFacets, weighOptions } from "./facets.js";
import { memo } from "./memo.js";
import { matchFunctions } from "./pattern.js";
import { ROOT, withType } from "./profile.js";
import { stacksThrough, subtreesHolding } from "./search.js";
import { framesToHide, simplify } from "./simplify.js";
import { formatFragment, parseFragment } from "./state.js";
import { tallyAround, tallyFunctions } from "./tally.js";
import { weigh, weighLabelSets } from "./weights.js";

/** @typedef {import("./state.js").State} State */

/** Browsers refuse to change the URL more than a few times a second. */
const URL_DELAY_MS = 150;

export class Model {
  #typed = memo(withType);
  #hiddenFunctions = memo(matchFunctions);
  #hiddenFrames = memo(framesToHide);
  #profile = memo(simplify);
  #allowed = memo(allowedLabelSets);
  #weights = memo(weigh);
  #labelSetWeights = memo(weighLabelSets);
  #tree = memo(growTree);
  #functions = memo(tallyFunctions);
  #around = memo(tallyAround);
  #matches = memo(matchFunctions);
  #matchedStacks = memo(stacksThrough);
  #matchedSubtrees = memo(subtreesHolding);
  /** Where the reader was in each view that was left. @type {Map<string, Partial<State>>} */
  #places = new Map();
  #urlTimer = 0;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.recorded = profile;
    this.onChange = onChange;
    this.facets = findFacets(profile);
    this.state = parseFragment(profile, this.facets, location.hash);
    addEventListener("hashchange", () => {
      // How the page looks is not a step that Back undoes.
      const { theme, panel, timeline } = this.state;
      this.state = parseFragment(profile, this.facets, location.hash);
      this.update({ theme: theme || this.state.theme, panel, timeline });
    });
  }

  /**
   * A change that the Back button should not stop at, such as one more letter of a search.
   * @param {Partial<State>} change
   */
  update(change) {
    this.state = { ...this.state, ...change };
    this.onChange();
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => this.#writeUrl("replaceState"), URL_DELAY_MS);
  }

  /**
   * A change that the Back button undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    this.#writeUrl("replaceState");
    this.update(change);
    this.#writeUrl("pushState");
  }

  /** @param {"pushState" | "replaceState"} method */
  #writeUrl(method) {
    const fragment = formatFragment(this.recorded, this.state);
    try {
      if (fragment !== (location.hash || "#")) history[method](null, "", fragment);
    } catch {
      // A sandboxed frame may not change its URL. The page works without.
    }
  }

  /**
   * Returns to a view as it was left, or to the top of the one that is showing.
   * @param {string} view
   * @param {Partial<State>} change
   */
  show(view, change = {}) {
    const { view: left, root, zoom } = this.state;
    const place = view === left ? undefined : this.#places.get(view);
    this.#places.set(left, { root, zoom });
    this.go({ view, root: ROOT, zoom: [], ...place, ...change });
  }

  /**
   * @param {string} facet
   * @param {Iterable<string>} chosen none lifts the restriction
   */
  restrict(facet, chosen) {
    const filters = new Map(this.state.filters);
    const keys = new Set(chosen);
    if (keys.size) filters.set(facet, keys);
    else filters.delete(facet);
    this.go({ filters });
  }

  /**
   * Adds an option to those chosen, or takes it away.
   * @param {string} facet
   * @param {string} key
   */
  toggle(facet, key) {
    const keys = new Set(this.state.filters.get(facet));
    if (!keys.delete(key)) keys.add(key);
    this.restrict(facet, keys);
  }

  /** Whether the view is one of the two flame graphs. */
  get showsGraph() {
    return this.state.view === "flame" || this.state.view === "inverted";
  }

  /** With the chosen type's weights, and all its frames. */
  get typed() {
    return this.#typed(this.recorded, this.state.type);
  }

  /** The functions that the pattern for hiding names. */
  get hiding() {
    return this.#hiddenFunctions(this.recorded, this.state.hide);
  }

  get profile() {
    const { recursion, inlined, system, interpreter } = this.state;
    const hidden = this.#hiddenFrames(
      this.recorded,
      inlined !== "",
      system !== "",
      interpreter === "",
      this.hiding.functions,
    );
    return this.#profile(this.typed, recursion !== "", hidden);
  }

  /** Before any filter. */
  get wholeWeight() {
    return this.typed.samples.total;
  }

  get threads() {
    return /** @type {import("./facets.js").Facet} */ (this.facets.get("thread"));
  }

  get dark() {
    const { theme } = this.state;
    return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  /** By label set. */
  get allowed() {
    return this.#allowed(this.recorded, this.facets, this.state.filters);
  }

  get weights() {
    return this.#weights(this.profile, this.allowed, this.state.range);
  }

  /**
   * What each option of a facet weighs under the range and all the other filters.
   * @param {import("./facets.js").Facet} facet
   * @param {Float64Array} weights by label set
   */
  portions(facet, weights = this.#labelSetWeights(this.typed, this.state.range, null)) {
    const allowed = allowedLabelSets(this.recorded, this.facets, this.state.filters, facet);
    return weighOptions(this.recorded, facet, allowed, weights);
  }

  /** What passes the filters: the whole of which every percentage is a share. */
  get total() {
    return this.weights.total[ROOT];
  }

  get tree() {
    return this.#tree(this.profile, this.weights, this.state.root, this.state.view === "inverted");
  }

  get zoomed() {
    return this.tree.follow(this.state.zoom);
  }

  get functions() {
    return this.#functions(this.profile, this.weights);
  }

  /**
   * A function's callers, callees and lines.
   * @param {number} func
   */
  around(func) {
    return this.#around(this.profile, this.weights, func);
  }

  get search() {
    return this.#matches(this.recorded, this.state.search);
  }

  /** By function; null without a search. */
  get matches() {
    return this.search.functions;
  }

  /** By node; null without a search. */
  get matchedStacks() {
    return this.matches && this.#matchedStacks(this.profile, this.matches);
  }

  /** By node: whether the graph has a match at or below it. Null without a search. */
  get towardsMatches() {
    const { matches } = this;
    if (!matches || this.state.view === "inverted") return this.matchedStacks;
    return this.#matchedSubtrees(this.profile, this.weights, matches);
  }
}
