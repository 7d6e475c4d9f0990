// The table of locks, which puts each lock's holders beside its waiters.

import { make } from "./dom.js";
import { formatCount, formatShare, formatWeight } from "./format.js";
import { memo } from "./memo.js";
import { Kind, ROOT, withType } from "./profile.js";
import { textColumn } from "./sheets.js";
import { shareWithin } from "./weights.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{ delay: number, waits: number, holders: Map<number, number>, waiters: Map<number, number> }} Lock
 */

const TYPES = ["contentions", "delay", "caused_delay"];
const SHOWN_FUNCTIONS = 3;
/** As sb_is_locking_code(). */
const LOCKING_CODE =
  /^<?(std::|core::|__gthread|__glibcxx|parking_lot|lock_api|absl::|boost::)|^[^<]*(Mutex|MutexLock|R[Ww]Lock)::/;

/** @param {Profile} profile */
export function hasLocks({ types, comparison }) {
  return !comparison && TYPES.every((name) => types.some((type) => type.name === name));
}

/**
 * For each node, the innermost function of the program's own that is not part of a lock.
 * @param {Profile} profile
 */
function findUsers({ nodes, frames, functions }) {
  const passesOn = functions.map(
    ({ name, kind }) => kind === Kind.TRUNCATED || LOCKING_CODE.test(name),
  );
  const users = new Uint32Array(nodes.count);
  for (let node = ROOT + 1; node < nodes.count; node++) {
    const isOwn = !frames.system[nodes.frame[node]] && !passesOn[nodes.func[node]];
    users[node] = isOwn ? nodes.func[node] : users[nodes.parent[node]];
  }
  return users;
}

const tallyLocks = memo(
  /**
   * @param {Profile} profile
   * @param {Uint8Array} allowed by label set
   * @param {import("./weights.js").Span | null} range
   */
  (profile, allowed, range) => {
    const [waits, delay, caused] = TYPES.map((name) => withType(profile, name).samples);
    const users = findUsers(profile);
    /** @type {Map<string, Lock>} */
    const locks = new Map();
    /** @type {(side: Map<number, number>, node: number, amount: number) => void} */
    const add = (side, node, amount) => {
      const func = users[node] || profile.nodes.func[node];
      if (amount) side.set(func, (side.get(func) ?? 0) + amount);
    };

    for (let i = 0; i < delay.count; i++) {
      const name = profile.labelSets[delay.labelSet[i]].get("lock");
      if (name === undefined || !allowed[delay.labelSet[i]]) continue;
      /** @type {(samples: typeof delay) => number} */
      const within = ({ weight, fromNs, toNs }) =>
        weight[i] * (range ? shareWithin(fromNs[i], toNs[i], range[0], range[1]) : 1);
      const lock = locks.get(`${name}`) ?? {
        delay: 0,
        waits: 0,
        holders: new Map(),
        waiters: new Map(),
      };
      locks.set(`${name}`, lock);
      lock.delay += within(delay);
      lock.waits += within(waits);
      add(lock.waiters, delay.node[i], within(delay));
      add(lock.holders, delay.node[i], within(caused));
    }
    return [...locks].filter(([, lock]) => lock.delay > 0);
  },
);

/**
 * @param {import("./model.js").Model} model
 * @param {import("./facets.js").Facet} facet that of the label "lock"
 * @returns {import("./sheets.js").Sheet}
 */
export function lockSheet(model, facet) {
  const { recorded, state } = model;
  const locks = tallyLocks(recorded, model.allowed, state.range);
  /** @type {(title: string, amountOf: (lock: Lock) => number, format: (amount: number) => string) => import("./sheets.js").Column} */
  const amountColumn = (title, amountOf, format) => ({
    title,
    kind: "weights",
    rank: ({ key }) => -amountOf(locks[key][1]),
    cell: ({ key }) => [make("span", "amount", format(amountOf(locks[key][1])))],
  });
  /** @type {(title: string, side: "holders" | "waiters") => import("./sheets.js").Column} */
  const sideColumn = (title, side) =>
    textColumn(title, "name", (key) => {
      const functions = [...locks[key][1][side]].sort((a, b) => b[1] - a[1]);
      const total = functions.reduce((sum, [, amount]) => sum + amount, 0);
      return functions
        .slice(0, SHOWN_FUNCTIONS)
        .map(([func, part]) => `${recorded.functions[func].shortName} ${formatShare(part, total)}`)
        .join(", ");
    });
  return {
    columns: [
      amountColumn(
        "Delay",
        ({ delay }) => delay,
        (delay) => formatWeight(delay, "nanoseconds"),
      ),
      amountColumn("Waits", ({ waits }) => waits, formatCount),
      textColumn("lock", "name", (key) => locks[key][0]),
      sideColumn("Held by", "holders"),
      sideColumn("Wanted by", "waiters"),
    ],
    rows: locks.map(([, { delay }], key) => ({ key, total: delay, part: 0, self: 0, selfPart: 0 })),
    choose: (key) => {
      const chosen = facet.options.filter(({ name }) => name === locks[key][0]);
      const filters = new Map(state.filters).set("lock", new Set(chosen.map(({ key }) => key)));
      model.show("flame", { filters, type: "caused_delay" });
    },
  };
}
