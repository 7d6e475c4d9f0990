// The hot lines of a function, in their source text if the page holds it.

import { share } from "./describe.js";
import { make } from "./dom.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").SourceFile} SourceFile
 * @typedef {import("./tally.js").Entry & { file: SourceFile, line: number }} HotLine
 */

const MOST_LINES = 60;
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

/**
 * @param {Model} model
 * @param {SourceFile} file
 * @param {HotLine[]} hot heaviest first
 */
function listing(model, file, hot) {
  const byNumber = new Map(hot.map((entry) => [entry.line, entry]));
  const hasText = file.lines.size > 0;
  const numbers = hasText ? linesToShow(file, hot) : [...byNumber.keys()];
  const texts = numbers.map((number) => file.lines.get(number) ?? "");
  const indent = Math.min(...texts.map((text) => text.search(/\S/)).filter((at) => at >= 0));

  const rows = numbers.map((number, index) => {
    const entry = byNumber.get(number);
    const row = make(
      "tr",
      hasText && index > 0 && numbers[index - 1] < number - 1 ? "after-gap" : "",
      make("td", "", entry?.self ? share(model, entry.self) : ""),
      make("td", "", entry ? share(model, entry.total) : ""),
      make("td", "line", String(number)),
      make("td", { className: "code", title: texts[index].trim() }, texts[index].slice(indent)),
    );
    row.style.setProperty("--heat", `${(45 * (entry?.total ?? 0)) / hot[0].total}%`);
    return row;
  });
  const headings = make(
    "tr",
    "",
    ...["Self", "Total", "Line", ""].map((text) => make("th", "", text)),
  );
  return make(
    "section",
    { ariaLabel: "Lines" },
    make("div", "heading", make("h2", "", "Lines")),
    make("div", "origin", file.path),
    make("div", "listing", make("table", "", headings, ...rows)),
  );
}

/**
 * One listing for each file.
 * @param {Model} model
 * @param {HotLine[]} lines heaviest first
 */
export function sourceListings(model, lines) {
  const known = lines.filter(({ line }) => line > 0);
  const hot = known.slice(0, MOST_LINES);
  const files = [...new Set(hot.map(({ file }) => file))];
  const anySource = [...model.profile.files.values()].some((file) => file.lines.size > 0);
  return [
    ...files.map((file) =>
      listing(
        model,
        file,
        hot.filter((entry) => entry.file === file),
      ),
    ),
    known.length > hot.length &&
      make("p", "hint", `The hottest ${hot.length} of ${known.length} lines.`),
    files.length > 0 &&
      !anySource &&
      make("p", "hint", "This page holds no source text. --source adds what it finds."),
  ];
}
