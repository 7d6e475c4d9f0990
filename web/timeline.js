// The timeline: an axis, a track for all threads, and a scrolling list with one for each.

import { paletteFor } from "./colors.js";
import { amount } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { UNSET } from "./facets.js";
import { formatInstant } from "./format.js";
import { memo } from "./memo.js";
import { ROOT } from "./profile.js";
import { RangePicker } from "./range_picker.js";
import { stacksThrough } from "./search.js";
import { drawTrack, fillTracks, sumTracks } from "./tracks.js";
import { VirtualList } from "./virtual_list.js";

/**
 * @typedef {import("./facets.js").Option} Thread
 * @typedef {import("./tracks.js").Scene} Scene
 * @typedef {import("./profile.js").Profile} Profile
 */

const THREAD_ROW_PX = 20;
const TOP_TRACK_PX = 30;
const TICK_SPACING_PX = 80;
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
function makeTicks({ span: [from, to], width }) {
  const least = ((to - from) * TICK_SPACING_PX) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const ticks = [];
  for (let index = Math.ceil(from / step); index * step < to - least / 2; index++) {
    const tick = make("span", "tick", formatInstant(index * step, step));
    tick.style.left = `${(100 * (index * step - from)) / (to - from)}%`;
    ticks.push(tick);
  }
  return ticks;
}

export class Timeline {
  list = new VirtualList(byId("threads"), THREAD_ROW_PX);

  #selectedStacks = memo(stacksOfFunction);

  #draw = memo(this.draw.bind(this));

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.picker = new RangePicker(model);
    this.threads = model.threads.options
      .filter(({ key }) => key !== UNSET)
      .sort((a, b) => b.running - a.running);
    // Known before the first draw, so that the graph below does not jump.
    this.list.scroller.hidden = this.threads.length < 2;
    this.list.body.style.height = `${this.threads.length * THREAD_ROW_PX}px`;
  }

  render() {
    const { model, picker } = this;
    if (byId("timeline").hidden) return;
    const { profile, state, allowed, matchedStacks } = model;
    const marked = matchedStacks ?? this.#selectedStacks(profile, state.selected);
    const width = Math.max(1, byId("axis").clientWidth);
    this.#draw(profile, picker.span, width, allowed, marked, model.dark);
    picker.render();
  }

  /**
   * The tracks of a batch of threads, and last that of all other samples.
   * @param {Scene} scene
   * @param {number} batch
   */
  fillBatch(scene, batch) {
    const threads = this.threads.slice(batch * BATCH_THREADS, (batch + 1) * BATCH_THREADS);
    const indexOf = new Map(threads.map((thread, index) => [thread, index]));
    const trackOf = Uint32Array.from(
      this.model.threads.optionOf,
      (thread) => indexOf.get(thread) ?? threads.length,
    );
    return fillTracks(scene, trackOf, threads.length + 1);
  }

  /**
   * @param {Profile} profile
   * @param {Scene["span"]} span
   * @param {number} width
   * @param {Scene["allowed"]} allowed
   * @param {Scene["marked"]} marked
   * @param {boolean} dark
   */
  draw(profile, span, width, allowed, marked, dark) {
    const { threads } = this;
    const scene = { profile, span, width, allowed, marked };
    const palette = paletteFor(dark);
    const batches = [this.fillBatch(scene, 0)];
    const isThread = threads.length === 1;
    const top = isThread ? batches[0][0] : sumTracks(batches[0]);
    fill(byId("axis"), ...makeTicks(scene));
    fill(
      byId("top-track"),
      this.label(isThread ? threads[0] : null),
      drawTrack(scene, top, { height: TOP_TRACK_PX - 2, isThread, palette }),
    );

    /** @type {HTMLElement[]} */
    const rows = [];
    /** @type {(index: number) => HTMLElement} */
    const makeRow = (index) => {
      const batch = Math.floor(index / BATCH_THREADS);
      const track = (batches[batch] ??= this.fillBatch(scene, batch))[index % BATCH_THREADS];
      const look = { height: THREAD_ROW_PX - 3, isThread: true, palette };
      return make("div", "track", this.label(threads[index]), drawTrack(scene, track, look));
    };
    if (!isThread) this.list.show(threads.length, (index) => (rows[index] ??= makeRow(index)));
  }

  /** @param {Thread | null} thread null for all together */
  label(thread) {
    const { model } = this;
    const chosen = model.state.filters.get("thread");
    const whole = this.threads.length ? `${this.threads.length} threads` : "all";
    const label = make(
      "button",
      { className: "track-label", tabIndex: -1 },
      make("span", "name", thread?.name ?? whole),
      make("span", "note", thread?.note ?? ""),
      make("span", "amount", amount(model, thread?.weight ?? model.wholeWeight)),
    );
    if (!thread) {
      label.onclick = () => model.restrict("thread", []);
      return label;
    }
    label.title = `${thread.name} ${thread.note}\nClick for this thread alone, Shift-click to add it`;
    label.ariaPressed = chosen ? String(chosen.has(thread.key)) : null;
    label.onclick = (event) => {
      const alone = chosen?.size === 1 && chosen.has(thread.key);
      if (alone || event.shiftKey || event.ctrlKey || event.metaKey)
        model.toggle("thread", thread.key);
      else model.restrict("thread", [thread.key]);
    };
    return label;
  }
}
