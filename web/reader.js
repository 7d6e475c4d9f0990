// Reads the numbers and texts that src/report/formats/html_stream.h describes.

const FIRST_DIGIT = 63;
const DIGIT_BASE = 32;

/** @type {Record<string, string>} */
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };

export class Reader {
  /** @param {string} data */
  constructor(data) {
    this.data = data;
    this.position = 0;
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= DIGIT_BASE) {
      const digit = this.data.charCodeAt(this.position++) - FIRST_DIGIT;
      if (digit < DIGIT_BASE) return value + digit * scale;
      if (Number.isNaN(digit)) throw new Error("the file is cut short");
      value += (digit - DIGIT_BASE) * scale;
    }
  }

  signed() {
    const value = this.number();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  /** All up to the next newline, as it stands. */
  line() {
    const end = this.data.indexOf("\n", this.position);
    if (end < 0) throw new Error("the file is cut short");
    const line = this.data.slice(this.position, end);
    this.position = end + 1;
    return line;
  }

  text() {
    const text = this.line();
    return text.includes("&") ? text.replace(/&\w+;/g, (entity) => ENTITIES[entity]) : text;
  }

  /**
   * Items that each follow their key, up to a key of 0.
   * @template T
   * @param {() => T} readItem
   */
  keyed(readItem) {
    /** @type {Map<number, T>} */
    const items = new Map();
    for (let key = this.number(); key; key = this.number()) items.set(key, readItem());
    return items;
  }

  /**
   * A count, then that many items.
   * @template T
   * @param {() => T} readItem
   */
  list(readItem) {
    return Array.from({ length: this.number() }, readItem);
  }
}
