// Why threads did not run their own code: locks, the run queue and the kernel.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { pageOf } from "./files.js";
import * as viewer from "./viewer.js";

const { fragmentWith, open, page, press, rows, text } = viewer;
afterEach(viewer.assertNoMishap);

const types = [
  "contentions/count",
  "delay/nanoseconds",
  "caused_delay/nanoseconds",
  "samples/count",
  "cpu/nanoseconds",
];
const samples = [
  { stack: ["main", "push", "std::mutex::lock"], values: [3, 30e6, 0, 0, 0], lock: "queue" },
  { stack: ["main", "pop"], values: [1, 10e6, 0, 0, 0], lock: "queue" },
  { stack: ["main", "flush", "Mutex::Unlock"], values: [0, 0, 40e6, 0, 0], lock: "queue" },
  { stack: ["main", "get"], values: [7, 5e6, 0, 0, 0], lock: "cache" },
  { stack: ["main", "evict"], values: [0, 0, 5e6, 0, 0], lock: "cache" },
  { stack: ["main"], values: [0, 0, 0, 1, 1e6] },
];

test("each lock has its holders beside its waiters, and leads to the holders' stacks", async () => {
  await open(pageOf(samples, { types }));
  await press("4");
  await page.click("#splits [value=lock]");
  const [queue, cache] = await rows();
  assert.match(queue, /^40.0 ms 4 queue flush 100\S* push 75\S*, pop 25\S*$/);
  assert.match(cache, /^5.00 ms 7 cache evict 100\S* get 100\S*$/);
  await page.getByText("queue", { exact: true }).last().click();
  await fragmentWith("type=caused_delay");
  assert.match(await text("#shown"), /^40.0 ms/);
});

test("a CPU profile shows the kernel's share, and a wall profile the run queue's", async () => {
  for (const [label, values, expected] of [
    ["cpu_mode", ["user", "kernel"], /User\s*10.0 ms.*Kernel\s*30.0 ms/s],
    ["state", ["running", "runnable"], /Running\s*10.0 ms.*Blocked or runnable\s*30.0 ms/s],
  ]) {
    const work = values.map((value, i) => ({ stack: ["work"], ms: 10 + 20 * i, [label]: value }));
    await open(pageOf(work));
    await press("3");
    await page.getByText("work", { exact: true }).first().click();
    assert.match(await text("#panel"), expected);
  }
});
