// Small helpers for the document. Strings always become text, never markup.

/** @typedef {Node | string | null | false} Content */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces an element's contents, leaving out null and false.
 * @param {Element} element
 * @param {Content[]} contents
 */
export function fill(element, ...contents) {
  element.replaceChildren(...contents.filter((item) => item !== null && item !== false));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or only the class names
 * @param {Content[]} contents
 */
export function make(tag, properties, ...contents) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...contents);
  return element;
}

/**
 * Clears a canvas and gives it a size in CSS pixels, in which its context then draws.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function resetCanvas(canvas, width, height) {
  for (const [side, size] of /** @type {const} */ ([
    ["width", width],
    ["height", height],
  ])) {
    const pixels = Math.max(1, Math.round(size * devicePixelRatio));
    // Setting a size allocates the canvas anew, even if it is the same.
    if (canvas[side] !== pixels) canvas[side] = pixels;
    canvas.style[side] = `${size}px`;
  }

  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Scrolls no further than it takes to show a row.
 * @param {HTMLElement} scroller
 * @param {number} top
 * @param {number} height
 */
export function reveal(scroller, top, height) {
  const least = top + height - scroller.clientHeight;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, least));
}

/**
 * Makes a popover open below its button.
 * @param {HTMLElement} button
 * @param {HTMLElement} menu a popover
 */
export function dropFrom(button, menu) {
  menu.addEventListener("beforetoggle", () => {
    const { left, bottom } = button.getBoundingClientRect();
    menu.style.setProperty("--left", `${left}px`);
    menu.style.top = `${bottom + 4}px`;
  });
}
