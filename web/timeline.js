// The timeline: an axis, a track for all threads, and a scrolling list with one for each.

import { paletteFor } from "./colors.js";
import { amount } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { UNSET, countChoices, sumPortions } from "./facets.js";
import { formatInstant } from "./format.js";
import { LiveHeap } from "./live_heap.js";
import { memo, whenChanged } from "./memo.js";
import { ROOT } from "./profile.js";
import { RangePicker } from "./range_picker.js";
import { stacksThrough } from "./search.js";
import { drawTrack, fillTracks, sumTracks } from "./tracks.js";
import { VirtualList } from "./virtual_list.js";
import { weighLabelSets } from "./weights.js";

/**
 * @typedef {import("./facets.js").Portion} Thread
 * @typedef {import("./tracks.js").Scene} Scene
 * @typedef {import("./profile.js").Profile} Profile
 */

const THREAD_ROW_PX = 20;
const TOP_TRACK_PX = 30;
const TICK_SPACING_PX = 100;
/** The tracks of this many threads are filled at once, when one of them scrolls into view. */
const BATCH_THREADS = 32;

/**
 * @param {Profile} profile
 * @param {number} func
 */
function stacksOfFunction(profile, func) {
  const functions = new Uint8Array(profile.functions.length);
  functions[func] = 1;
  return func === ROOT ? null : stacksThrough(profile, functions);
}

/**
 * Marks round times: 1, 2 or 5 times a power of ten apart.
 * @param {Scene} scene
 */
function makeTicks({ profile, span: [from, to], width }) {
  const { isLive, startUnixUs } = profile.summary;
  const least = ((to - from) * TICK_SPACING_PX) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const lateNs = isLive ? (startUnixUs % (step / 1000)) * 1000 : 0;
  const ticks = [];
  for (
    let ns = Math.ceil((from + lateNs) / step) * step - lateNs;
    ns < to - least / 2;
    ns += step
  ) {
    const tick = make("span", "tick", formatInstant(profile, ns, step));
    tick.style.left = `${(100 * (ns - from)) / (to - from)}%`;
    ticks.push(tick);
  }
  return ticks;
}

export class Timeline {
  list = new VirtualList(byId("threads"), THREAD_ROW_PX);
  #selectedStacks = memo(stacksOfFunction);
  #weighVisible = memo(weighLabelSets);
  #listThreads = whenChanged(() => this.listThreads());
  #draw = whenChanged(() => this.draw());
  /** Those that have a track, the busiest first. @type {Thread[]} */
  threads = [];

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.heap = new LiveHeap(model, this);
    this.picker = new RangePicker(model, (clientY) => this.heap.changeForDrag(clientY));
    this.threadCount = countChoices(model.threads);
    // The same for every filter, and known before the first draw, so the graph below does not jump.
    this.list.scroller.hidden = this.threadCount < 2;
    this.list.scroller.style.height = `${this.threadCount * THREAD_ROW_PX}px`;
  }

  /** @returns {Scene} */
  get scene() {
    const { profile, state, allowed, matchedStacks } = this.model;
    const marked = matchedStacks ?? this.#selectedStacks(profile, state.selected);
    const width = Math.max(1, byId("axis").clientWidth);
    return { profile, span: this.picker.span, width, allowed, marked };
  }

  render() {
    if (byId("timeline").hidden) return;
    const { typed, state, dark } = this.model;
    this.#listThreads(typed, state.visible, state.filters);
    this.#draw(...Object.values(this.scene), state.range, dark);
    this.heap.render();
    this.picker.render();
  }

  /**
   * Lists the threads that have samples on the axis under the other filters. Those that the filter
   * of threads leaves out stay, so that they can be added; a chosen one is scrolled into view.
   */
  listThreads() {
    const { model, list } = this;
    const { visible, filters } = model.state;
    const order = this.threads.map(({ key }) => key).join();
    this.threads = model
      .portions(model.threads, this.#weighVisible(model.typed, visible, null))
      .filter(({ option, total }) => option.key !== UNSET && total > 0)
      .sort((a, b) => b.total - b.part - (a.total - a.part));

    list.resize(this.threads.length);
    if (order !== this.threads.map(({ key }) => key).join()) list.scroller.scrollTop = 0;
    const chosen = this.threads.flatMap(({ option }, index) =>
      filters.get("thread")?.has(option.key) ? index : [],
    );
    if (chosen.length && !chosen.some((index) => list.isInView(index))) list.reveal(chosen[0]);
  }

  /**
   * The tracks of a batch of threads, and last that of all other samples.
   * @param {Scene} scene
   * @param {number} batch
   */
  fillBatch(scene, batch) {
    const threads = this.threads.slice(batch * BATCH_THREADS, (batch + 1) * BATCH_THREADS);
    const indexOf = new Map(threads.map((thread, index) => [thread.key, index]));
    const trackOf = Uint32Array.from(
      this.model.threads.optionOf,
      (key) => indexOf.get(key) ?? threads.length,
    );
    return fillTracks(scene, trackOf, threads.length + 1);
  }

  draw() {
    const { model, threads, scene } = this;
    const palette = paletteFor(model.dark);
    const inRange = model.portions(model.threads);
    const batches = [this.fillBatch(scene, 0)];
    const isThread = this.threadCount === 1 && threads.length === 1;
    const top = isThread ? batches[0][0] : sumTracks(batches[0]);
    fill(byId("axis"), ...makeTicks(scene));
    fill(
      byId("top-track"),
      isThread ? this.threadLabel(inRange[threads[0].key]) : this.sumLabel(sumPortions(inRange)),
      drawTrack(scene, top, { height: TOP_TRACK_PX - 2, isThread, palette }),
    );

    /** @type {HTMLElement[]} */
    const rows = [];
    /** @type {(index: number) => HTMLElement} */
    const makeRow = (index) => {
      const batch = Math.floor(index / BATCH_THREADS);
      const track = (batches[batch] ??= this.fillBatch(scene, batch))[index % BATCH_THREADS];
      const look = { height: THREAD_ROW_PX - 3, isThread: true, palette };
      return make(
        "div",
        "track",
        this.threadLabel(inRange[threads[index].key]),
        drawTrack(scene, track, look),
      );
    };
    if (!isThread) this.list.show(threads.length, (index) => (rows[index] ??= makeRow(index)));
  }

  /**
   * @param {{ name: string, note: string }} option
   * @param {number} weight
   */
  label({ name, note }, weight) {
    return make(
      "button",
      { className: "track-label", tabIndex: -1 },
      make("span", "name", name),
      make("span", "note", note),
      make("span", "amount", amount(this.model, weight)),
    );
  }

  /** @param {number} weight */
  sumLabel(weight) {
    const { threadCount, threads } = this;
    const some = threads.length < threadCount ? `${threads.length} of ` : "";
    const name = threadCount > 1 ? `${some}${threadCount} threads` : "all";
    const label = this.label({ name, note: "" }, weight);
    label.onclick = () => this.model.restrict("thread", []);
    return label;
  }

  /** @param {Thread} thread */
  threadLabel({ option, total }) {
    const { model } = this;
    const chosen = model.state.filters.get("thread");
    const label = this.label(option, total);
    label.title = `${option.name} ${option.note}\nClick for this thread alone, Shift-click to add it`;
    label.ariaPressed = chosen ? String(chosen.has(option.key)) : null;
    label.onclick = (event) => {
      const alone = chosen?.size === 1 && chosen.has(option.key);
      if (alone || event.shiftKey || event.ctrlKey || event.metaKey)
        model.toggle("thread", option.key);
      else model.restrict("thread", [option.key]);
    };
    return label;
  }
}
