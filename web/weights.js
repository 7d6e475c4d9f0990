// Adds up the samples that pass the filters, for each node of the stack tree.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {[number, number]} Span from and to, in nanoseconds since the start
 * @typedef {{ self: Float64Array, total: Float64Array }} NodeWeights
 * @typedef {NodeWeights & { part: NodeWeights | null }} Weights
 *   `part` is their share off the CPU or else in the kernel, or, in a comparison, the earlier profile's
 */

/**
 * The share of a sample's stretch that lies in [from, to). A sleep can be one long sample.
 * @param {number} sampleFrom
 * @param {number} sampleTo
 * @param {number} from
 * @param {number} to
 */
export function shareWithin(sampleFrom, sampleTo, from, to) {
  if (sampleFrom === sampleTo) return sampleTo >= from && sampleTo < to ? 1 : 0;
  return Math.max(0, Math.min(sampleTo, to) - Math.max(sampleFrom, from)) / (sampleTo - sampleFrom);
}

/**
 * @param {Profile} profile
 * @param {Float64Array} self
 * @returns {NodeWeights}
 */
function withTotals({ nodes }, self) {
  const total = self.slice();
  const parent = nodes.parent;
  for (let node = nodes.count - 1; node > 0; node--) total[parent[node]] += total[node];
  return { self, total };
}

/**
 * @param {Profile} profile
 * @param {Uint8Array} allowed by label set
 * @param {Span | null} range
 * @returns {Weights}
 */
export function weigh(profile, allowed, range) {
  const { comparison, labelSets, shade } = profile;
  const { count, node, labelSet, weight, fromNs, toNs } = profile.samples;
  const inPart = comparison
    ? Uint8Array.from(labelSets, (labels) => Number(labels.has("baseline")))
    : shade.sets;
  const sides = [comparison?.after, comparison?.before];
  const scales = Float64Array.from(
    allowed,
    (passes, id) => passes * (sides[inPart[id]]?.scale ?? 1),
  );
  const self = new Float64Array(profile.nodes.count);
  const part = inPart.includes(1) ? new Float64Array(self.length) : null;

  for (let i = 0; i < count; i++) {
    let amount = weight[i] * scales[labelSet[i]];
    if (amount === 0) continue;
    if (range) amount *= shareWithin(fromNs[i], toNs[i], range[0], range[1]);
    if (part && inPart[labelSet[i]]) part[node[i]] += amount;
    self[node[i]] += amount;
  }
  return { ...withTotals(profile, self), part: part && withTotals(profile, part) };
}

/**
 * The weight of each label set within the range, before any filter.
 * @param {Profile} profile
 * @param {Span | null} range
 * @param {Uint8Array | null} stacks by node; if set, only the marked ones count
 */
export function weighLabelSets(profile, range, stacks) {
  const { count, node, labelSet, weight, fromNs, toNs } = profile.samples;
  const sums = new Float64Array(profile.labelSets.length);
  for (let i = 0; i < count; i++) {
    if (stacks && !stacks[node[i]]) continue;
    const share = range ? shareWithin(fromNs[i], toNs[i], range[0], range[1]) : 1;
    sums[labelSet[i]] += weight[i] * share;
  }
  return sums;
}

/**
 * Only the weights of the marked stacks, if there are marks.
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {Uint8Array | null} stacks by node
 * @returns {Weights}
 */
export function narrowWeights(profile, weights, stacks) {
  if (!stacks) return weights;
  /** @type {(all: NodeWeights) => NodeWeights} */
  const narrow = ({ self }) =>
    withTotals(
      profile,
      self.map((weight, node) => weight * stacks[node]),
    );
  return { ...narrow(weights), part: weights.part && narrow(weights.part) };
}
