import { byId, fill } from "./dom.js";

const GAP_PX = 14;

/**
 * Shows the contents beside the mouse, within the window.
 * @param {MouseEvent} event
 * @param {import("./dom.js").Content[]} contents
 */
export function showTooltip({ clientX, clientY }, contents) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...contents);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.min(clientX + GAP_PX, innerWidth - width - 4);
  const y = clientY + GAP_PX + height < innerHeight ? clientY + GAP_PX : clientY - GAP_PX - height;
  tooltip.style.translate = `${Math.max(0, Math.round(x))}px ${Math.max(0, Math.round(y))}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
