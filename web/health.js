// The heading: what was profiled, and how far the profile can be trusted.

import { amount } from "./describe.js";
import { byId, fill, make } from "./dom.js";
import { formatClock, formatCount, formatDuration, formatShare } from "./format.js";
import { ROOT } from "./profile.js";

/** A fault that touches more of the profile than this is shown as a warning. */
const TOLERATED_SHARE = 0.02;

/** @type {Map<string, string>} */
const WEIGHT_NAMES = new Map([
  ["cpu", "CPU time"],
  ["wall", "wall time"],
]);

/** The comments that warn, by how they begin. */
const NOTES = [
  ["heap: ", "heap", "incomplete"],
  ["locks: ", "locks", "incomplete"],
  ["throttled: ", "CPU", "throttled"],
];

/**
 * @param {string} value
 * @param {string} label
 * @param {string} title
 */
function fact(value, label, title, warns = false) {
  const className = warns ? "fact warning" : "fact";
  return make("span", { className, title }, make("b", "", value), ` ${label}`);
}

/**
 * What only a profile that stackbeat recorded can tell.
 * @param {import("./model.js").Model} model
 */
function recordingFacts({ profile }) {
  const { clock, samples, truncatedSamples, lostSamples, unsampledWeight, totalWeight } =
    profile.summary;
  return [
    fact(clock, "clock", "What drove the sampling"),
    fact(
      formatCount(lostSamples),
      "lost",
      "Samples that were taken and then dropped",
      lostSamples > TOLERATED_SHARE * samples,
    ),
    samples > 0 &&
      fact(
        formatShare(samples - truncatedSamples, samples),
        "complete stacks",
        "The others are under [truncated]",
        truncatedSamples > TOLERATED_SHARE * samples,
      ),
    unsampledWeight > 0 &&
      fact(
        formatShare(unsampledWeight, totalWeight),
        "unsampled",
        "Time that no sample covers, under [unsampled]",
        unsampledWeight > 5 * TOLERATED_SHARE * totalWeight,
      ),
  ];
}

/** @param {import("./model.js").Model} model */
function profileFacts(model) {
  const { isLive, startUnixUs, clock, samples, durationNs, realHz, requestedHz } =
    model.profile.summary;
  const weightName = model.profile.type.name;
  const madeUs = startUnixUs + durationNs / 1000;
  const kind = WEIGHT_NAMES.get(weightName) ?? weightName;
  const requested = requestedHz ? `; ${formatCount(requestedHz)} Hz was asked for` : "";
  return [
    isLive &&
      fact(
        "Live",
        `as of ${formatClock(madeUs)}`,
        `Made ${new Date(madeUs / 1000)}. Reload for newer samples.`,
      ),
    fact(amount(model, model.wholeWeight), kind, "The sum over all threads"),
    durationNs > 0 && fact(formatDuration(durationNs), "elapsed", "From start to end"),
    samples > 0 &&
      weightName !== "samples" &&
      fact(formatCount(samples), "samples", "Before filters"),
    realHz > 0 && fact(formatCount(realHz), "Hz", `The rate reached${requested}`),
    ...(clock ? recordingFacts(model) : []),
    ...NOTES.map(([prefix, value, label]) => {
      const notes = model.profile.summary.comments.filter((text) => text.startsWith(prefix));
      return notes.length > 0 && fact(value, label, notes.join("\n"), true);
    }),
  ];
}

/**
 * @param {import("./model.js").Model} model
 * @param {import("./comparison.js").Comparison} comparison
 */
function comparisonFacts(model, comparison) {
  const whole = { total: model.total, part: model.weights.part?.total[ROOT] ?? 0 };
  const { before, after } = comparison.judge(whole);
  return [
    fact(amount(model, before), "before", "The earlier side; of several runs, the mean"),
    fact(amount(model, after), "after", "The later side; of several runs, the mean"),
    make("span", "grew", "■ grew"),
    make("span", "shrank", "■ shrank"),
    make("span", "", "■ within noise"),
  ];
}

/**
 * Which files a side of a comparison is from, and when they were recorded.
 * @param {string} heading
 * @param {import("./comparison.js").Side} side
 */
function describeSide(heading, { path, runs, scale, firstUnixMs, lastUnixMs, samples }) {
  const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
  const details = [
    firstUnixMs > 0 ? dates.formatRange(firstUnixMs, Math.max(firstUnixMs, lastUnixMs)) : "undated",
    runs === 1 ? "1 run" : `the mean of ${formatCount(runs)} runs`,
    samples > 0 && `${formatCount(samples)} samples`,
    Math.abs(scale * runs - 1) > 1e-9 && `scaled by ${(scale * runs).toPrecision(3)}`,
  ];
  return make(
    "p",
    "side",
    `${heading}: `,
    make("b", "", path),
    ` · ${details.filter(Boolean).join(" · ")}`,
  );
}

/** @param {import("./comparison.js").Comparison} comparison */
function renderSides({ before, after, notes }) {
  const sides = [describeSide("Before", before), describeSide("After", after)];
  fill(byId("sides"), ...sides, ...notes.map((note) => make("p", "soundness", note)));
  byId("sides").hidden = false;
}

/** @param {import("./model.js").Model} model */
export function renderHealth(model) {
  const { comparison } = model.profile;
  const { title, startUnixUs, comments } = model.profile.summary;
  const started = startUnixUs ? `Started ${new Date(startUnixUs / 1000)}` : "";

  document.title = `${title} - stackbeat`;
  Object.assign(byId("title"), { textContent: title, title });
  fill(byId("health"), ...(comparison ? comparisonFacts(model, comparison) : profileFacts(model)));
  if (comparison) renderSides(comparison);
  fill(
    byId("comments"),
    ...[started, ...comments].map((text) => text !== "" && make("p", "", text)),
  );
}
