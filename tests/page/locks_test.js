// The table of locks.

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
