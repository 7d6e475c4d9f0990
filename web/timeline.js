// The timeline: an axis, a track for all threads, and a scrolling list with one for each.

import { paletteFor } from "./colors.js";
import { amount } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { NO_THREAD } from "./facets.js";
import { formatInstant } from "./format.js";
import { memo } from "./memo.js";
import { ROOT } from "./profile.js";
import { RangePicker } from "./range_picker.js";
import { stacksThrough } from "./search.js";
import { drawTrack, findTracks, makeScene } from "./tracks.js";
import { VirtualList } from "./virtual_list.js";

/**
 * @typedef {import("./tracks.js").Track} Track
 * @typedef {import("./tracks.js").Scene} Scene
 * @typedef {import("./profile.js").Profile} Profile
 */

const THREAD_ROW_PX = 20;
const TOP_TRACK_PX = 30;
const TICK_SPACING_PX = 80;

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
  #tracks = memo(findTracks);
  #selectedStacks = memo(stacksOfFunction);
  #scene = memo(makeScene);
  #draw = memo(this.draw.bind(this));

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.picker = new RangePicker(model);
    // Known before the first draw, so that the graph below does not jump.
    this.threadCount = model.threads.options.filter(({ key }) => key !== NO_THREAD).length;
    this.list.scroller.hidden = this.threadCount < 2;
    this.list.body.style.height = `${this.threadCount * THREAD_ROW_PX}px`;
  }

  render() {
    const { model, picker } = this;
    if (byId("timeline").hidden) return;
    const { profile, state, allowed, matchedStacks } = model;
    const marked = matchedStacks ?? this.#selectedStacks(profile, state.selected);
    const width = Math.max(1, byId("axis").clientWidth);
    this.#draw(this.#scene(profile, picker.span, width, allowed, marked), model.dark);
    picker.render();
  }

  /**
   * @param {Scene} scene
   * @param {boolean} dark
   */
  draw(scene, dark) {
    const { all, each } = this.#tracks(scene.profile, this.model.threads);
    const palette = paletteFor(dark);
    const top = each.length === 1 ? each[0] : all;
    fill(byId("axis"), ...makeTicks(scene));
    fill(byId("top-track"), this.label(top), drawTrack(scene, top, TOP_TRACK_PX - 2, palette));

    /** @type {HTMLElement[]} */
    const rows = [];
    /** @type {(track: Track) => HTMLElement} */
    const makeRow = (track) =>
      make("div", "track", this.label(track), drawTrack(scene, track, THREAD_ROW_PX - 3, palette));
    if (top === all) this.list.show(each.length, (index) => (rows[index] ??= makeRow(each[index])));
  }

  /** @param {Track} track */
  label({ thread }) {
    const { model } = this;
    const chosen = model.state.filters.get("thread");
    const whole = this.threadCount ? `${this.threadCount} threads` : "all";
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
