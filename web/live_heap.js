// The timeline's track of the live heap: all that was held at each moment, and the part of it that
// was never freed.

import { paletteFor } from "./colors.js";
import { byId, fill, make, resetCanvas } from "./dom.js";
import { formatWeight } from "./format.js";
import { memo, whenChanged } from "./memo.js";
import { ROOT, withType } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

const HEAP_TRACK_PX = 42;
const HEAP_TYPE = /^(alloc|inuse|peak|freed)_(space|objects)$/;
/** The stack of what a process still held when it ended. */
const EXIT = "[exit]";

/**
 * The heap's samples in the order of their times; null if the profile has none.
 * @param {Profile} profile
 */
function readHeapEvents(profile) {
  const names = ["alloc_space", "freed_space", "inuse_space"];
  const { count, timed, toNs, node } = profile.samples;
  const { nodes, functions, types, comparison } = profile;
  if (!timed || comparison || !names.every((name) => types.some((type) => type.name === name)))
    return null;
  const [allocated, freed, held] = names.map((name) => withType(profile, name).samples.weight);
  const order = Uint32Array.from({ length: count }, (_, i) => i)
    .filter((i) => allocated[i] || freed[i] || held[i])
    .sort((a, b) => toNs[a] - toNs[b] || freed[a] - freed[b]);
  /** @type {(i: number) => boolean} */
  const isExit = (i) =>
    nodes.parent[node[i]] === ROOT && functions[nodes.func[node[i]]].name === EXIT;
  return { order, allocated, freed, held, isExit };
}

/**
 * For each column, the most that was live in it, and how much of that was never freed. The heap may
 * be older than the profile, so its size at the start is worked out from that at the end.
 * @param {NonNullable<ReturnType<typeof readHeapEvents>>} events
 * @param {import("./tracks.js").Scene} scene
 */
function traceHeap({ order, allocated, freed, held, isExit }, { profile, span, width, allowed }) {
  const { toNs, labelSet } = profile.samples;
  const chosen = order.filter((i) => allowed[labelSet[i]]);
  const most = new Float64Array(width);
  const kept = new Float64Array(width);
  let live = chosen.reduce(
    (sum, i) => sum + held[i] - allocated[i] + (isExit(i) ? 0 : freed[i]),
    0,
  );
  let neverFreed = 0;
  let next = 0;

  for (let x = -1; x < width; x++) {
    const endNs = span[0] + ((x + 1) * (span[1] - span[0])) / width;
    let highest = live;
    for (; next < chosen.length && toNs[chosen[next]] < endNs; next++) {
      const i = chosen[next];
      live += allocated[i] - freed[i];
      neverFreed += isExit(i) ? -freed[i] : held[i];
      highest = Math.max(highest, live);
    }
    if (x < 0) continue;
    most[x] = highest;
    kept[x] = Math.max(0, Math.min(neverFreed, highest));
  }
  return { most, kept, peak: most.reduce((a, b) => Math.max(a, b), 0) };
}

export class LiveHeap {
  element = byId("heap-track");
  #events = memo(readHeapEvents);
  #draw = whenChanged(() => this.draw());

  /**
   * @param {import("./model.js").Model} model
   * @param {{ scene: import("./tracks.js").Scene }} timeline
   */
  constructor(model, timeline) {
    this.model = model;
    this.timeline = timeline;
    this.element.hidden = !this.#events(model.recorded);
  }

  render() {
    const { span, width, allowed } = this.timeline.scene;
    if (!this.element.hidden) this.#draw(span, width, allowed, this.model.dark);
  }

  draw() {
    const { model } = this;
    const { scene } = this.timeline;
    const events = this.#events(model.recorded);
    if (!events) return;
    const { most, kept, peak } = traceHeap(events, scene);
    const canvas = document.createElement("canvas");
    const context = resetCanvas(canvas, scene.width, HEAP_TRACK_PX);
    const { track } = paletteFor(model.dark);
    for (const [bytes, color] of /** @type {const} */ ([
      [most, track.blocked],
      [kept, track.running],
    ])) {
      context.fillStyle = color;
      bytes.forEach((value, x) => {
        const rise = peak ? (value / peak) * HEAP_TRACK_PX : 0;
        context.fillRect(x, HEAP_TRACK_PX - rise, 1, rise);
      });
    }

    const label = make(
      "button",
      {
        className: "track-label",
        tabIndex: -1,
        title:
          "The heap over time, and its highest point. Orange was never freed.\n" +
          "Drag over it to see what was allocated then and is still held.",
      },
      make("span", "name", "live heap"),
      make("span", "amount", formatWeight(peak, "bytes")),
    );
    label.onclick = () => model.go({ type: "inuse_space" });
    fill(this.element, label, canvas);
  }

  /**
   * What else changes when a range has been dragged from this point.
   * @param {number} clientY
   * @returns {Partial<import("./state.js").State>}
   */
  changeForDrag(clientY) {
    const { top, bottom } = this.element.getBoundingClientRect();
    const isHere = clientY >= top && clientY < bottom;
    return isHere && !HEAP_TYPE.test(this.model.typed.type.name) ? { type: "inuse_space" } : {};
  }
}
