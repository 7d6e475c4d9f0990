// The page's side of tests/vectors/, whose cases also run through the printed reports.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Automaton } from "../../web/automaton.js";
import { isWithin } from "../../web/comparison.js";
import { formatWeight } from "../../web/format.js";
import { matchFunctions } from "../../web/pattern.js";
import { compileRegex } from "../../web/regex.js";
import { tallyFunctions } from "../../web/tally.js";
import { weigh } from "../../web/weights.js";
import { MS, pageOf, profileIn } from "./files.js";
import { seeded } from "./random.js";

function vectors(name) {
  return JSON.parse(readFileSync(new URL(`../vectors/${name}.json`, import.meta.url), "utf8"));
}

test("patterns", () => {
  const { functions, cases } = vectors("patterns");
  const samples = functions.map(({ name, module }) => ({ stack: [`${module}!${name}`], ms: 1 }));
  const profile = profileIn(pageOf(samples));
  const known = new Set(functions.map(({ name }) => name));
  for (const { pattern, matches = [], error = false } of cases) {
    const found = matchFunctions(profile, pattern);
    const names = profile.functions
      .filter(({ name }, id) => known.has(name) && found.functions?.[id])
      .map(({ name }) => name);
    assert.deepEqual([names.sort(), found.error !== ""], [matches.sort(), error], pattern);
  }
});

test("ranges", () => {
  for (const { name, unit, duration_ms, resolution_ms, samples, cases } of vectors("ranges")) {
    const scale = unit === "nanoseconds" ? MS : 1;
    const written = samples.map((sample) => ({
      stack: [sample.function],
      values: [sample.weight * scale],
      at: sample.time_ms,
    }));
    const comments = [`stackbeat: time_resolution_ns=${resolution_ms * MS}`];
    const profile = profileIn(
      pageOf(written, { types: [`weight/${unit}`], durationMs: duration_ms, comments }),
    );
    const allowed = Uint8Array.from(profile.labelSets, () => 1);
    for (const { from_ms, to_ms, weights } of cases) {
      const tally = tallyFunctions(profile, weigh(profile, allowed, [from_ms * MS, to_ms * MS]));
      const found = tally
        .entries()
        .map(({ key, self }) => [profile.functions[key].name, Math.round(self) / scale]);
      assert.deepEqual(Object.fromEntries(found), weights, `${name}: ${from_ms} to ${to_ms}`);
    }
  }
});

test("noise", () => {
  for (const { name, limit, before, after, noise } of vectors("noise"))
    assert.equal(isWithin(limit, before, after), noise, name);
});

test("units", () => {
  for (const { unit, weight, text } of vectors("units"))
    assert.equal(formatWeight(weight, unit), text);
});

test("random regular expressions find what the browser's own do", () => {
  const below = seeded(7);
  const pick = (...choices) => choices[below(choices.length)];
  const several = (most, make) => Array.from({ length: 1 + below(most) }, make);
  const atom = (depth) =>
    depth && !below(3)
      ? `(${regex(depth - 1)})`
      : pick("a", "b", "B", ".", "[ab]", "[^a]", "\\w", "\\W", "[ -a]", "🔥");
  const term = (depth) =>
    below(7)
      ? atom(depth) + pick("", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}")
      : pick("^", "$", "\\b");
  const regex = (depth) => several(2, () => several(3, () => term(depth)).join("")).join("|");

  for (let round = 0; round < 1000; round++) {
    const [source, ignoreCase] = [regex(2), round % 2 === 0];
    const ours = new Automaton(compileRegex(source, ignoreCase));
    const theirs = new RegExp(source, ignoreCase ? "iu" : "u");
    for (const text of several(20, () =>
      several(6, () => pick("a", "b", "A", " ", "🔥", "")).join(""),
    ))
      assert.equal(ours.finds(text), theirs.test(text), `${source} in "${text}"`);
  }
});

test("any text is a regular expression, or is refused with a reason", () => {
  const below = seeded(11);
  const parts = [
    ..."ab1()[]{}|*+?^$\\-,.:\n\ud83d",
    "(?:",
    "[:alpha:]",
    "operator",
    "{9999",
    "99999999999999999999",
  ];
  for (let round = 0; round < 10_000; round++) {
    const source = Array.from({ length: below(9) }, () => parts[below(parts.length)]).join("");
    try {
      new Automaton(compileRegex(source, true)).finds("ab(1)");
    } catch (error) {
      assert.ok(error instanceof SyntaxError, `${source}: ${error}`);
    }
  }
});
