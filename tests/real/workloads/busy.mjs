// Workers, a stack overflow, a child, a signal, and V8's own profiler, which uses SIGPROF.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { Session } from "node:inspector";
import { Worker, isMainThread, parentPort } from "node:worker_threads";

const descend = (depth) => descend(depth + 1) + 1;

function work() {
  let sum = 0;
  for (let round = 0; round < 10; round++) {
    const rows = Array.from({ length: 20000 }, (_, i) => ({ key: (i * 7919) % 10007 }));
    sum += JSON.parse(JSON.stringify(rows)).sort((a, b) => a.key - b.key)[round].key;
    try {
      descend(0);
    } catch {
      sum++;
    }
  }
  return sum;
}

if (isMainThread) {
  const session = new Session();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.start");
  const answers = [0, 1].map(() => once(new Worker(new URL(import.meta.url)), "message"));
  console.log(work(), await Promise.all(answers));
  session.post("Profiler.stop", (_, { profile }) => console.log(profile.samples.length > 0));
  const keepAlive = setInterval(() => {}, 1000);
  const signalled = once(process, "SIGUSR2");
  execFileSync("sh", ["-c", `kill -USR2 ${process.pid}`]);
  await signalled;
  clearInterval(keepAlive);
  console.log("done");
} else {
  parentPort.postMessage(work());
}
