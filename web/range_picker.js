// Choosing a time range on the timeline, by dragging or with keys.

import { byId } from "./dom.js";
import { formatDuration, formatInstant } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./weights.js").Span} Span */

const SHORTEST_DRAG_PX = 3;
const EDGE_GRIP_PX = 5;
const KEY_STEPS = 20;
const SHORTEST_RANGE_NS = 10_000;

/**
 * @param {import("./profile.js").Profile} profile
 * @param {Span} range
 */
export function formatRange(profile, [from, to]) {
  const step = (to - from) / 20;
  return `${formatInstant(profile, from, step)} to ${formatInstant(profile, to, step)}`;
}

export class RangePicker {
  element = byId("timeline");
  /** The fixed end of the range, and where the pointer went down. @type {{ ns: number, x: number, y: number } | null} */
  anchor = null;

  /**
   * @param {import("./model.js").Model} model
   * @param {(clientY: number) => Partial<import("./state.js").State>} changeForDrag
   */
  constructor(model, changeForDrag) {
    this.changeForDrag = changeForDrag;
    this.model = model;
    /** @type {Span} */
    this.whole = [0, model.profile.samples.endNs];
    const { element } = this;
    element.addEventListener("pointerdown", (event) => this.onDown(event));
    element.addEventListener("pointermove", (event) => this.onMove(event));
    element.addEventListener("pointerup", (event) => this.onUp(event));
    element.addEventListener("pointercancel", () => (this.anchor = null));
    element.addEventListener("pointerleave", hideTooltip);
    element.addEventListener("keydown", (event) => this.onKey(event));
    byId("magnify").onclick = () => this.toggleMagnified();
  }

  /** The time on the axis. */
  get span() {
    return this.model.state.visible ?? this.whole;
  }

  /** Whether the range can be stretched over the axis; if not, the button shows all time again. */
  get canMagnify() {
    const { range } = this.model.state;
    return range !== null && String(range) !== String(this.span);
  }

  toggleMagnified() {
    this.model.go({ visible: this.canMagnify ? this.model.state.range : null });
  }

  /** @param {number} clientX */
  timeAt(clientX) {
    const { left, width } = byId("axis").getBoundingClientRect();
    const [from, to] = this.span;
    return from + (to - from) * Math.max(0, Math.min(1, (clientX - left) / width));
  }

  /** @param {PointerEvent} event */
  isOverTracks({ clientX }) {
    const { left, right } = byId("axis").getBoundingClientRect();
    return clientX >= left && clientX <= right;
  }

  /**
   * If the pointer is on an edge of the range, the time of its other edge.
   * @param {PointerEvent} event
   */
  oppositeEdge({ clientX }) {
    const { range } = this.model.state;
    const [low, high] = [this.timeAt(clientX - EDGE_GRIP_PX), this.timeAt(clientX + EDGE_GRIP_PX)];
    const edge = range?.findIndex((ns) => ns >= low && ns <= high) ?? -1;
    return edge < 0 ? undefined : range?.[1 - edge];
  }

  /**
   * Whole microseconds, which the URL can hold.
   * @param {number} a
   * @param {number} b
   * @returns {Span}
   */
  between(a, b) {
    const from = Math.min(a, b);
    const to = Math.max(a, b, from + SHORTEST_RANGE_NS);
    return [Math.floor(from / 1000) * 1000, Math.ceil(to / 1000) * 1000];
  }

  /** @param {PointerEvent} event */
  onDown(event) {
    if (event.button !== 0 || !this.isOverTracks(event)) return;
    this.anchor = {
      ns: this.oppositeEdge(event) ?? this.timeAt(event.clientX),
      x: event.clientX,
      y: event.clientY,
    };
    this.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  onMove(event) {
    const { anchor, span } = this;
    const { recorded } = this.model;
    const ns = this.timeAt(event.clientX);
    if (anchor) {
      const range = this.between(anchor.ns, ns);
      this.render(range);
      showTooltip(event, [
        `${formatRange(recorded, range)} (${formatDuration(range[1] - range[0])})`,
      ]);
    } else if (this.isOverTracks(event)) {
      this.element.style.cursor = this.oppositeEdge(event) === undefined ? "" : "ew-resize";
      const hint = this.model.state.range ? "" : " · drag to choose a range";
      showTooltip(event, [formatInstant(recorded, ns, (span[1] - span[0]) / 200) + hint]);
    } else {
      hideTooltip();
    }
  }

  /** @param {PointerEvent} event */
  onUp({ clientX }) {
    const { anchor } = this;
    if (!anchor) return;
    this.anchor = null;
    const dragged = Math.abs(clientX - anchor.x) >= SHORTEST_DRAG_PX;
    const range = dragged ? this.between(anchor.ns, this.timeAt(clientX)) : null;
    this.model.go({ range, ...(range && this.changeForDrag(anchor.y)) });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const [start, end] = this.span;
    const step = (direction * (end - start)) / KEY_STEPS;
    let [from, to] = this.model.state.range ?? [start, start + Math.abs(step)];
    if (event.shiftKey) {
      if (to + step > from + SHORTEST_RANGE_NS) to = Math.min(end, to + step);
    } else if (this.model.state.range) {
      const shift = Math.max(start - from, Math.min(end - to, step));
      [from, to] = [from + shift, to + shift];
    }
    this.model.update({ range: this.between(from, to) });
  }

  render(range = this.model.state.range) {
    const [from, to] = this.span;
    const shade = byId("range");
    shade.hidden = !range;
    if (range) {
      shade.style.left = `${(100 * (range[0] - from)) / (to - from)}%`;
      shade.style.width = `${(100 * (range[1] - range[0])) / (to - from)}%`;
    }
    const magnify = byId("magnify");
    magnify.hidden = !this.canMagnify && !this.model.state.visible;
    magnify.textContent = this.canMagnify ? "Magnify range" : "Show all time";
  }
}
