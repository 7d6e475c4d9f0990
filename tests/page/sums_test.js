// Random profiles go through the writer and the page's arithmetic, with no browser. Every sum must
// equal the one found by going through the samples one by one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { growTree } from "../../web/branch.js";
import { allowedLabelSets, findFacets } from "../../web/facets.js";
import { formatShare } from "../../web/format.js";
import { matchFunctions } from "../../web/pattern.js";
import { ROOT } from "../../web/profile.js";
import { findBranches, markedWeightIn, stacksThrough, subtreesHolding } from "../../web/search.js";
import { framesToHide, simplify } from "../../web/simplify.js";
import { tallyAround, tallyFunctions } from "../../web/tally.js";
import { weigh } from "../../web/weights.js";
import { MS, pageOf, profileIn } from "./files.js";
import { seeded } from "./random.js";

/** Few names, so that recursion is common. */
function randomSamples(seed) {
  const below = seeded(seed);
  const frame = () => `${"abcde"[below(5)]}@${1 + below(3)}`;
  const location = () => Array.from({ length: below(4) ? 1 : 3 }, frame).join(" > ");
  return Array.from({ length: 150 }, () => ({
    stack: Array.from({ length: below(7) }, location),
    ms: 1 + below(5),
    at: 10 * (1 + below(100)),
    tid: 1 + below(3),
  }));
}

/** Adds each sample's weight once to each key that it gives. */
function sumBy(samples, keysOf) {
  const sums = {};
  for (const { names, frames, ms } of samples)
    for (const key of new Set(keysOf(names, frames))) sums[key] = (sums[key] ?? 0) + ms * MS;
  return sums;
}

const prefixes = (names) => names.map((_, i) => names.slice(0, i + 1).join());

function withoutCycles(frames) {
  const kept = [];
  for (const frame of frames) {
    const earlier = kept.findIndex((other) => other[0] === frame[0]);
    kept.splice(earlier < 0 ? kept.length : earlier, Infinity, frame);
  }
  return kept;
}

for (let seed = 1; seed <= 24; seed++) {
  test(`sums of random profile ${seed}`, () => {
    const all = randomSamples(seed);
    const [folds, hides] = [seed % 2 === 0, seed % 4 >= 2];
    const hidden = seed % 3 ? "" : "c|d";
    const recorded = profileIn(pageOf(all));
    const named = matchFunctions(recorded, hidden).functions;
    const profile = simplify(recorded, folds, framesToHide(recorded, hides, false, false, named));
    const filters = new Map([["thread", new Set(["/#.1", "/#.3"])]]);
    const allowed = allowedLabelSets(profile, findFacets(profile), filters);
    const weights = weigh(profile, allowed, [202 * MS, 802 * MS]);
    const samples = all
      .filter(({ tid, at }) => tid !== 2 && at > 200 && at <= 800)
      .map(({ stack, ms }) => {
        const calls = stack
          .flatMap((location) => location.split(" > ", hides ? 1 : 3))
          .filter((frame) => !hidden.includes(frame[0]));
        const nothing = stack.length ? "[hidden]" : "[unknown]";
        const frames = calls.length === 0 ? [nothing] : folds ? withoutCycles(calls) : calls;
        return { ms, frames, names: frames.map((frame) => frame.split("@")[0]) };
      });

    const nameOf = (id) => profile.functions[id].name;
    const a = profile.functions.findIndex(({ name }) => name === "a");
    const byName = (entries, kind = "total") =>
      Object.fromEntries(entries.filter((e) => e[kind]).map((e) => [nameOf(e.key), e[kind]]));
    const check = (found, keysOf) => assert.deepEqual(found, sumBy(samples, keysOf));

    const functions = tallyFunctions(profile, weights).entries();
    check(byName(functions), (names) => names);
    check(byName(functions, "self"), (names) => names.slice(-1));

    const { callers, callees, lines } = tallyAround(profile, weights, a);
    check(byName(callers), (names) => names.filter((_, i) => names[i + 1] === "a"));
    check(byName(callees), (names) => names.filter((_, i) => names[i - 1] === "a"));
    check(Object.fromEntries(lines.map(({ line, total }) => [`a@${line}`, total])), (_, frames) =>
      frames.filter((frame) => frame.startsWith("a@")),
    );

    const matches = matchFunctions(profile, "^e$").functions;
    const matched = stacksThrough(profile, matches);
    const checkTree = (root, upward, pathOf) => {
      const [totals, marked] = [{}, {}];
      const pending = [growTree(profile, weights, root, upward)];
      for (const branch of pending) {
        pending.push(...branch.children);
        const path = branch
          .path()
          .filter(({ func }) => func !== ROOT)
          .map(({ func }) => nameOf(func));
        const weight = markedWeightIn(branch, weights.self, matched);
        if (path.length) totals[path] = branch.total;
        if (path.length && weight) marked[path] = weight;
      }
      const towards = upward ? matched : subtreesHolding(profile, weights, matches);
      const weightsOf = (branches) => branches.map(({ total }) => total).sort((a, b) => b - a);
      assert.deepEqual(
        findBranches(pending[0], matches, towards).map(({ total }) => total),
        weightsOf(pending.filter(({ func }) => matches[func])),
      );
      check(totals, (names) => prefixes(pathOf(names)));
      check(marked, (names) => (names.includes("e") ? prefixes(pathOf(names)) : []));
    };
    checkTree(ROOT, false, (names) => names);
    checkTree(ROOT, true, (names) => [...names].reverse());

    checkTree(a, false, (names) => (names.includes("a") ? names.slice(names.indexOf("a")) : []));
    checkTree(a, true, (names) => names.slice(0, names.indexOf("a") + 1).reverse());
  });
}

test("shares round without claiming all or nothing", () => {
  const shares = [0, 1, 500, 99_999, 100_000].map((part) => formatShare(part, 100_000));
  assert.deepEqual(shares, ["0%", "<0.1%", "0.5%", ">99.9%", "100%"]);
});
