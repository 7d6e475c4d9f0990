// Names in little room, cut so that they can still be told apart.

import { functionColor, paletteFor } from "./colors.js";
import { make } from "./dom.js";
import { memo } from "./memo.js";

/** @typedef {import("./profile.js").Func} Func */

/** So many characters at the end of a long name always show. */
const TAIL_LENGTH = 10;
const DISTINCTION_LENGTH = 60;

/** @param {string} color */
export function swatch(color) {
  const element = make("span", "swatch");
  element.style.background = color;
  return element;
}

/**
 * The parts of a text that loses its middle where it does not fit.
 * @param {string} text
 */
function headAndTail(text) {
  const characters = [...text];
  if (characters.length <= 2 * TAIL_LENGTH) return [make("span", "", text)];
  const tail = characters.splice(-TAIL_LENGTH).join("");
  return [make("span", "", characters.join("")), make("span", "tail", tail)];
}

/** @param {string} text */
export function longName(text, title = text) {
  return make("span", { className: "name qualified", title }, ...headAndTail(text));
}

/** @param {Func[]} functions */
function groupByShortName(functions) {
  /** @type {Map<string, Func[]>} */
  const groups = new Map();
  for (const func of functions)
    if (!groups.get(func.shortName)?.push(func)) groups.set(func.shortName, [func]);
  return groups;
}

const namesakesIn = memo(groupByShortName);

/**
 * What tells a function from others of its short name: its module, or the first word of its full
 * name that none of them shares, and what follows.
 * @param {Func} func
 * @param {Func[]} namesakes
 */
function distinction(func, namesakes) {
  const { name, module } = func;
  let shared = 0;
  for (const other of namesakes) {
    if (other === func) continue;
    if (other.name === name) return module.name;
    let length = 0;
    while (length < name.length && name[length] === other.name[length]) length++;
    shared = Math.max(shared, length);
  }
  while (shared > 0 && /\w/.test(name[shared - 1])) shared--;
  const rest = name.slice(shared).replace(/^std::(__\w+::)?/, "");
  return shared ? `…${rest.slice(0, DISTINCTION_LENGTH)}` : "";
}

/**
 * A function's colour and short name.
 * @param {import("./model.js").Model} model
 * @param {number} id
 */
export function functionName({ profile, dark }, id) {
  const func = profile.functions[id];
  const [, scope = "", base] = /^(.*::|.*\+(?=0x))?(.*)$/s.exec(func.shortName) ?? [];
  const extra = distinction(func, namesakesIn(profile.functions).get(func.shortName) ?? []);
  return make(
    "span",
    { className: "name qualified", title: func.name },
    !profile.comparison && swatch(functionColor(paletteFor(dark), profile, id)),
    scope !== "" && make("span", "note scope", make("bdi", { dir: "ltr" }, scope)),
    ...headAndTail(base),
    extra !== "" && make("span", "note distinction", extra),
  );
}
