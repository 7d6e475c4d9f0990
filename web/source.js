// The view of one function's source, with the weight of each line, and its instructions.

import { AssemblyPane } from "./assembly.js";
import { byId, fill, make } from "./dom.js";
import { listing, listingRow, scrollToRow } from "./listing.js";
import { whenChanged } from "./memo.js";
import { functionName } from "./names.js";
import { whyAbsent } from "./notice.js";
import { ROOT } from "./profile.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").SourceFile} SourceFile
 * @typedef {import("./tally.js").Entry & { file: SourceFile, line: number }} HotLine
 */

const MOST_LINES = 500;
const CONTEXT_LINES = 2;

/**
 * The hot lines and those around them whose text is known, ascending.
 * @param {SourceFile} file
 * @param {HotLine[]} hot
 */
function linesToShow(file, hot) {
  const numbers = new Set(hot.map(({ line }) => line));
  for (const { line } of hot)
    for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++)
      if (file.lines.has(near)) numbers.add(near);
  return [...numbers].sort((a, b) => a - b);
}

export function newerSourceWarning() {
  return make(
    "p",
    "hint warning",
    "The source file was changed after the recording, so these may be the wrong lines.",
  );
}

/**
 * @param {Model} model
 * @param {SourceFile} file
 * @param {HotLine[]} hot heaviest first
 */
function fileListing(model, file, hot) {
  const byNumber = new Map(hot.map((entry) => [entry.line, entry]));
  const numbers = linesToShow(file, hot);
  const texts = numbers.map((number) => file.lines.get(number) ?? "");
  const indent = Math.min(...texts.map((text) => text.search(/\S/)).filter((at) => at >= 0));

  const rows = numbers.map((number, index) => {
    const entry = byNumber.get(number);
    const row = listingRow(model, entry, hot[0].total, String(number), texts[index].slice(indent));
    row.classList.toggle(
      "after-gap",
      file.lines.size > 0 && index > 0 && numbers[index - 1] < number - 1,
    );
    Object.assign(row.dataset, { path: file.path, line: number });
    return row;
  });
  return listing(file.path, file.isNewer && newerSourceWarning(), "Line", rows);
}

/**
 * One listing for each file, the hottest first.
 * @param {Model} model
 * @param {number} func
 * @returns {import("./dom.js").Content[]}
 */
function sourceListings(model, func) {
  const { lines } = model.around(func);
  const known = lines.filter(({ line }) => line > 0);
  const hot = known.slice(0, MOST_LINES);
  const files = [...new Set(hot.map(({ file }) => file))];
  const hints = [
    !lines.length && whyAbsent(model, func),
    lines.length > 0 && !known.length && "The profile has no line numbers for this function.",
    known.length > hot.length && `The hottest ${hot.length} of ${known.length} lines.`,
    files.some((file) => !file.lines.size) &&
      "The page lacks this source. --source adds it, and --source-dir says where to look.",
  ];
  return [
    ...hints.map((hint) => hint && make("p", "hint", hint)),
    ...files.map((file) =>
      fileListing(
        model,
        file,
        hot.filter((entry) => entry.file === file),
      ),
    ),
  ];
}

export class SourceView {
  lines = byId("source-lines");
  #render = whenChanged(() => this.rebuild());

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.assembly = new AssemblyPane(model);
    this.lines.onclick = ({ target }) => {
      const row = /** @type {Element} */ (target).closest("tr");
      if (row?.dataset.line)
        this.assembly.markLine(row.dataset.path ?? "", Number(row.dataset.line));
    };
  }

  /** The selected function or, without one, the hottest; by choice, one whose text is here. */
  get func() {
    const { state, functions, matches, profile } = this.model;
    if (state.selected !== ROOT) return state.selected;
    const { func, file, line } = profile.frames;
    const withText = new Set(
      func.filter((_, frame) => profile.files.get(file[frame])?.lines.has(line[frame])),
    );
    const withLines = new Set(func.filter((_, frame) => line[frame]));
    const ranked = [...functions.ranked("self"), ...functions.ranked("total")]
      .map(({ key }) => key)
      .filter((key) => !matches || matches[key]);
    return (
      ranked.find((key) => withText.has(key)) ??
      ranked.find((key) => withLines.has(key)) ??
      ranked[0] ??
      ROOT
    );
  }

  render() {
    const { state, weights, matches } = this.model;
    this.#render(state.view, state.selected, weights, matches);
  }

  rebuild() {
    if (byId("source").hidden) return;
    const { model, func } = this;
    fill(byId("source-title"), func !== ROOT && functionName(model, func));
    fill(this.lines, ...(func === ROOT ? [] : sourceListings(model, func)));
    scrollToRow(this.lines);
    this.assembly.show(func);
  }
}
