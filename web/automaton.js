// Runs a compiled pattern in time that grows only with the length of the text. The browser's own
// RegExp backtracks, and a search such as (\w+_?)+alloc would freeze the tab.

/**
 * @typedef {object} Step has one of `takes`, `holds` and `jumps`; past the last step is a match
 * @property {(code: number) => boolean} [takes] consumes a character
 * @property {(before: number, after: number) => boolean} [holds] looks between two characters
 * @property {number[]} [jumps] the distances to the steps that may come next
 * @typedef {{ pending: number[], before: number, next: (Position | undefined)[] }} Position
 *   all the steps that matches have reached, and the position that each character led to from here
 */

/** The character before the start of a text and after its end. */
export const NO_CHARACTER = 0;

const ASCII_CHARACTERS = 128;
const FIRST_SURROGATE = 0xd800;

/** More positions than this are forgotten, and worked out again. */
const MOST_POSITIONS = 4000;

/** @param {number} code */
export function isWordCharacter(code) {
  return /\w/.test(String.fromCodePoint(code));
}

export class Automaton {
  /** @type {Map<string, Position>} */
  #positions = new Map();
  /** @type {Position} */
  #matched = { pending: [], before: NO_CHARACTER, next: [] };
  #start = this.#position([], NO_CHARACTER);

  /** @param {Step[]} steps */
  constructor(steps) {
    this.steps = steps;
  }

  /**
   * @param {number[]} pending
   * @param {number} before
   */
  #position(pending, before) {
    const key = `${before && isWordCharacter(before)} ${pending}`;
    const position = this.#positions.get(key) ?? {
      pending,
      before,
      next: Array(ASCII_CHARACTERS).fill(undefined),
    };
    this.#positions.set(key, position);
    return position;
  }

  /**
   * @param {Position} from
   * @param {number} code
   */
  #advance({ pending, before }, code) {
    // A match may also start here. The loop goes on through what is added to the set.
    const reached = new Set([0, ...pending]);
    const taken = [];
    for (const at of reached) {
      if (at === this.steps.length) return this.#matched;
      const { takes, holds, jumps = [] } = this.steps[at];
      if (takes?.(code)) taken.push(at + 1);
      if (holds?.(before, code)) reached.add(at + 1);
      for (const distance of jumps) reached.add(at + distance);
    }
    return this.#position(
      taken.sort((a, b) => a - b),
      code,
    );
  }

  /**
   * Whether any part of the text matches.
   * @param {string} text
   */
  finds(text) {
    if (this.#positions.size > MOST_POSITIONS) {
      this.#positions.clear();
      this.#start = this.#position([], NO_CHARACTER);
    }
    const matched = this.#matched;
    let position = this.#start;
    for (let i = 0; i < text.length; i++) {
      let code = text.charCodeAt(i);
      if (code >= FIRST_SURROGATE && (code = text.codePointAt(i) ?? code) > 0xffff) i++;
      position = position.next[code] ??= this.#advance(position, code);
      if (position === matched) return true;
    }
    return (position.next[NO_CHARACTER] ??= this.#advance(position, NO_CHARACTER)) === matched;
  }
}
