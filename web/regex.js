// Compiles the regular expressions of docs/report.md, which src/report/regex.c reads alike.

import { NO_CHARACTER, isWordCharacter } from "./automaton.js";

/**
 * @typedef {import("./automaton.js").Step} Step
 * @typedef {(code: number) => boolean} CharacterTest
 */

const LONGEST_REGEX = 1000;
const MOST_STEPS = 4000;

/** Each tests one character. */
const CHARACTER_CLASSES = new Map([
  ["\\d", /\d/],
  ["\\s", /[\t-\r ]/],
  ["\\w", /\w/],
  ["[:alnum:]", /[a-zA-Z\d]/],
  ["[:alpha:]", /[a-zA-Z]/],
  ["[:blank:]", /[\t ]/],
  ["[:cntrl:]", /[^ -~\x80-\uffff]/],
  ["[:digit:]", /\d/],
  ["[:graph:]", /[!-~]/],
  ["[:lower:]", /[a-z]/],
  ["[:print:]", /[ -~]/],
  ["[:punct:]", /[!-/:-@[-`{-~]/],
  ["[:space:]", /[\t-\r ]/],
  ["[:upper:]", /[A-Z]/],
  ["[:xdigit:]", /[a-fA-F\d]/],
]);

/** @type {Record<string, Step>} */
const SPECIAL_STEPS = {
  ".": { takes: () => true },
  "^": { holds: (before) => before === NO_CHARACTER },
  $: { holds: (_, after) => after === NO_CHARACTER },
  "\\b": { holds: (before, after) => isWordCharacter(before) !== isWordCharacter(after) },
};

/** Parts of names that stand for themselves, as they would be useless or wrong as syntax. */
const NAME_PART = /\(\)|\[\](?![^[]*\])|operator(\+\+?|->\*|[*^]|\|[|=]|\|$)/y;
/** A whole alternative such as [unsampled]. */
const BRACKETED_NAME = /(?<=^|[|(^])(?![^\]]*\[:)\[(?!\^)(?=[^\]]*[a-zA-Z]{3})[^\]]*\](?=$|[|)$])/y;

/**
 * @param {CharacterTest} test
 * @param {boolean} ignoreCase
 * @returns {Step}
 */
function characterStep(test, ignoreCase, negated = false) {
  /** @type {CharacterTest} */
  const hasTwin = (code) => ignoreCase && /[a-zA-Z]/.test(String.fromCodePoint(code));
  return { takes: (code) => negated !== (test(code) || (hasTwin(code) && test(code ^ 0x20))) };
}

/**
 * @param {string} text
 * @param {boolean} ignoreCase
 */
export function compileText(text, ignoreCase) {
  return [...text].map((character) =>
    characterStep((code) => code === character.codePointAt(0), ignoreCase),
  );
}

/**
 * @param {Step[]} first
 * @param {Step[]} second
 * @returns {Step[]}
 */
export function either(first, second) {
  return [{ jumps: [1, first.length + 2] }, ...first, { jumps: [second.length + 1] }, ...second];
}

/**
 * @param {Step[]} body
 * @param {number} least
 * @param {number} most
 * @returns {Step[]}
 */
function repeat(body, least, most) {
  const { length } = body;
  const loops = most === Infinity;
  const optional = loops
    ? [{ jumps: [1, length + 2] }, ...body, { jumps: [-length - 1] }]
    : [{ jumps: [1, length + 1] }, ...body];
  const extras = loops ? 1 : most - least;
  checkSize(least * Math.max(1, length) + extras * optional.length);
  return [...Array(least).fill(body), ...Array(extras).fill(optional)].flat();
}

/** @param {number} steps */
function checkSize(steps) {
  if (!(steps < MOST_STEPS))
    throw new SyntaxError("it is too large once its repeats are written out");
}

class RegexParser {
  at = 0;

  /**
   * @param {string} source
   * @param {boolean} ignoreCase
   */
  constructor(source, ignoreCase) {
    this.source = source;
    this.ignoreCase = ignoreCase;
  }

  /** @param {RegExp} token a sticky one */
  peek(token) {
    token.lastIndex = this.at;
    return token.exec(this.source);
  }

  /** @param {RegExp} token a sticky one */
  take(token) {
    const found = this.peek(token);
    if (found) this.at += found[0].length;
    return found;
  }

  character() {
    const found = this.take(/\\([^a-zA-Z\d])|([^\\])/suy);
    if (found) return /** @type {number} */ ((found[1] ?? found[2]).codePointAt(0));
    const escape = this.peek(/\\./y);
    throw new SyntaxError(escape ? `${escape[0]} is not supported` : "it ends too soon");
  }

  /**
   * A named class, a range if in brackets, or one character.
   * @param {boolean} inBrackets
   * @returns {CharacterTest}
   */
  member(inBrackets) {
    const name = this.take(inBrackets ? /\\[dsw]|\[:(\w+:\])?/y : /\\[dsw]/y);
    if (name) return classTest(name[0]);
    const first = this.character();
    const last = inBrackets && this.take(/-(?!\])/y) ? this.character() : first;
    if (last < first) throw new SyntaxError("a range in [ ] runs backwards");
    return (code) => code >= first && code <= last;
  }

  brackets() {
    const negated = this.take(/\^/y) !== null;
    /** @type {CharacterTest[]} */
    const members = [];
    do {
      if (this.peek(/$/y)) throw new SyntaxError("a [ is not closed");
      members.push(this.member(true));
    } while (!this.take(/\]/y));
    return characterStep((code) => members.some((test) => test(code)), this.ignoreCase, negated);
  }

  /** @returns {Step[]} */
  atom() {
    if (this.peek(/[*+?]|\{\d/y))
      throw new SyntaxError(`a ${this.source[this.at]} has nothing to repeat`);
    if (this.take(/\((\?:)?/y)) {
      const group = this.alternatives();
      if (!this.take(/\)/y)) throw new SyntaxError("a ( is not closed");
      return group;
    }
    if (this.take(/\[/y)) return [this.brackets()];
    const special = this.take(/[.^$]|\\b/y);
    if (special) return [SPECIAL_STEPS[special[0]]];
    const negated = this.take(/\\[DSW]/y);
    const test = negated ? classTest(negated[0].toLowerCase()) : this.member(false);
    return [characterStep(test, this.ignoreCase, negated !== null)];
  }

  /** @param {Step[]} body */
  repeats(body) {
    for (let found; (found = this.take(/[*+?]|\{(\d+)(,(\d*))?(\})?/y));) {
      const [sign, low, comma, high, closed] = found;
      if (low && !closed) throw new SyntaxError("a { is not closed");
      const least = Number(low ?? sign === "+");
      const most = sign === "?" ? 1 : low && !comma ? least : Number(high || Infinity);
      if (most < least) throw new SyntaxError("a {min,max} is reversed");
      body = repeat(body, least, most);
    }
    return body;
  }

  sequence() {
    if (this.peek(/[|)]|$/y)) throw new SyntaxError("an alternative is empty");
    /** @type {Step[]} */
    const steps = [];
    while (!this.peek(/[|)]|$/y)) {
      const name = this.take(NAME_PART) ?? this.take(BRACKETED_NAME);
      if (name) steps.push(...compileText(name[0], this.ignoreCase));
      steps.push(...this.repeats(name ? steps.splice(-1) : this.atom()));
      checkSize(steps.length);
    }
    return steps;
  }

  alternatives() {
    let steps = this.sequence();
    while (this.take(/\|/y)) checkSize((steps = either(steps, this.sequence())).length);
    return steps;
  }
}

/**
 * @param {string} name
 * @returns {CharacterTest}
 */
function classTest(name) {
  const members = CHARACTER_CLASSES.get(name);
  if (!members) throw new SyntaxError("it has an unknown [:class:]");
  return (code) => members.test(String.fromCodePoint(code));
}

/**
 * Throws a SyntaxError that says what is wrong.
 * @param {string} source
 * @param {boolean} ignoreCase
 */
export function compileRegex(source, ignoreCase) {
  if (new TextEncoder().encode(source).length > LONGEST_REGEX)
    throw new SyntaxError(`it is longer than ${LONGEST_REGEX} bytes`);
  const parser = new RegexParser(source, ignoreCase);
  const steps = parser.alternatives();
  if (parser.at < source.length) throw new SyntaxError("a ) has no (");
  return steps;
}
