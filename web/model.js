// The profile and the reader's choices, and everything that follows from the two. Views read it,
// and change it only through update().

import { growTree } from "./branch.js";
import { allowedLabelSets, findFacets } from "./facets.js";
import { memo } from "./memo.js";
import { ROOT } from "./profile.js";
import { matchFunctions, stacksThrough } from "./search.js";
import { simplify } from "./simplify.js";
import { formatFragment, parseFragment } from "./state.js";
import { tallyFunctions } from "./tally.js";
import { weigh } from "./weights.js";

/** @typedef {import("./state.js").State} State */

/** Browsers refuse to change the URL more than a few times a second. */
const URL_DELAY_MS = 150;

export class Model {
  #profile = memo(simplify);
  #allowed = memo(allowedLabelSets);
  #weights = memo(weigh);
  #tree = memo(growTree);
  #functions = memo(tallyFunctions);
  #matches = memo(matchFunctions);
  #matchedStacks = memo(stacksThrough);
  #urlTimer = 0;

  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.recorded = profile;
    this.onChange = onChange;
    this.facets = findFacets(profile);
    this.wholeWeight = this.threads.options.reduce((sum, option) => sum + option.weight, 0);
    this.state = parseFragment(profile, this.facets, location.hash);
    addEventListener("hashchange", () => {
      clearTimeout(this.#urlTimer);
      this.state = parseFragment(profile, this.facets, location.hash);
      onChange();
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
    const fragment = formatFragment(this.profile, this.state);
    try {
      if (fragment !== (location.hash || "#")) history[method](null, "", fragment);
    } catch {
      // A sandboxed frame may not change its URL. The page works without.
    }
  }

  /** @param {string} view */
  show(view, root = ROOT) {
    this.go({ view, root, zoom: [] });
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

  get profile() {
    return this.#profile(this.recorded, this.state.recursion !== "", this.state.inlined !== "");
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

  /** By function; null without a search. */
  get matches() {
    return this.#matches(this.recorded, this.state.search);
  }

  /** By node; null without a search. */
  get matchedStacks() {
    return this.matches && this.#matchedStacks(this.profile, this.matches);
  }
}
