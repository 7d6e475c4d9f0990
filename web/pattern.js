// The functions that a pattern names. The rule is that of --focus, in docs/report.md.

import { Automaton } from "./automaton.js";
import { Kind, ROOT } from "./profile.js";
import { compileRegex, compileText, either } from "./regex.js";

/** What only tells a function from its namesakes: the end of "helper (a.c)" or "find() const". */
const QUALIFIER = / \([^()]*\)$|(?<!operator)\(\)[^():]*$/;

/** @param {string} name */
export function searchForModule(name) {
  return `module:^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
}

/** @param {string} name */
function withoutEmptyArguments(name) {
  return name.includes("<>") ? name.replace(/ ?<>/g, "") : name;
}

/**
 * @param {string} given
 * @returns {{ test: (func: import("./profile.js").Func) => boolean, flaw: string }}
 *   `flaw` is why it is not a regular expression, and is only tried as text
 */
function compilePattern(given) {
  const [, ofModule, mindsCase, rest] = /^(module:(?!:))?(case:(?!:))?(.*)$/s.exec(given) ?? [];
  const ignoreCase = !mindsCase && !/(?<!\\)[A-Z]/.test(rest);
  const source = withoutEmptyArguments(rest);
  const asText = new Automaton(compileText(source, ignoreCase));
  let [asEither, flaw] = [asText, ""];
  try {
    asEither = new Automaton(either(asText.steps, compileRegex(source, ignoreCase)));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    flaw = error.message;
  }
  if (ofModule) return { test: ({ module }) => asEither.finds(module.name), flaw };

  // Arguments count only if asked for, or "alloc" would find every template with a std::allocator.
  const inArguments = /<|\\\(/.test(source) ? asEither : source.includes("(") ? asText : null;
  /** @param {import("./profile.js").Func} func */
  const test = ({ name, shortName }) => {
    const plain = withoutEmptyArguments(shortName);
    if (asEither.finds(plain) || name === given || inArguments?.finds(name)) return true;
    return plain.includes("(") && asEither.finds(plain.replace(QUALIFIER, ""));
  };
  return { test, flaw };
}

/**
 * Marks functions. There are no marks if the pattern is empty, or if `error` says what is wrong.
 * @param {import("./profile.js").Profile} profile
 * @param {string} pattern
 */
export function matchFunctions({ functions }, pattern) {
  if (!pattern) return { functions: null, error: "" };
  const { test, flaw } = compilePattern(pattern);
  const matched = new Uint8Array(functions.length);
  for (let id = ROOT + 1; id < functions.length; id++)
    matched[id] = Number(functions[id].kind !== Kind.HIDDEN && test(functions[id]));
  if (flaw && !matched.includes(1)) return { functions: null, error: `Bad pattern: ${flaw}` };
  return { functions: matched, error: "" };
}
