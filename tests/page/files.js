// Makes profiles with an independent pprof encoder, and runs stackbeat on them.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Profile, StringTable } from "pprof-format";
import { readProfile } from "../../web/profile.js";

export const MS = 1e6;

const build = process.env.STACKBEAT_BUILD ?? fileURLToPath(new URL("../../build", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "stackbeat-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
let fileCount = 0;

export function scratch(extension, contents) {
  const path = join(folder, `${++fileCount}.${extension}`);
  if (contents !== undefined) writeFileSync(path, contents);
  return path;
}

export function stackbeat(...words) {
  return execFileSync(resolve(build, "stackbeat"), words, { encoding: "utf8", stdio: "pipe" });
}

/** Runs a command of stackbeat and returns the path of the file that it wrote. */
export function output(extension, command, ...words) {
  const path = scratch(extension);
  stackbeat(command, "-o", path, ...words);
  return path;
}

/**
 * A sample is { stack, ms, at, ...labels }: its frames, root first; its weight, which is also its
 * count; and the millisecond at which it ends. A frame is "name", "name@line" or "name@file:line",
 * after "module!" if it is not in the program. Frames joined by " > " share a location: they are
 * inlined. With `types`, such as ["space/bytes"], a sample has `values` in place of `ms`.
 */
export function pprofFile(
  samples,
  {
    kind = "cpu",
    durationMs = 0,
    file = "app.c",
    comments = [],
    types = ["samples/count", `${kind}/nanoseconds`],
    startUnixMs = 0,
  } = {},
) {
  const stringTable = new StringTable();
  const text = (value) => stringTable.dedup(value);
  const [mappings, functions, locations] = [new Map(), new Map(), new Map()];
  const idIn = (table, key, describe) => {
    if (!table.has(key)) table.set(key, { ...describe(), id: table.size + 1 });
    return table.get(key).id;
  };
  const lineOf = (frame) => {
    const [, name, path = file, line] = /^(.*?)(?:@(?:(\S+):)?(\d+))?$/s.exec(frame);
    const functionId = idIn(functions, name, () => ({ name: text(name), filename: text(path) }));
    return { functionId, line: Number(line ?? 0) };
  };
  const locationOf = (frames) =>
    idIn(locations, frames, () => {
      const [, path = "/bin/app", names] = /^(?:([-\w.[\]]*)!)?(.*)$/s.exec(frames);
      const mapping = () => ({ filename: text(path), memoryLimit: 1 << 30, hasFunctions: true });
      const line = names.split(" > ").reverse().map(lineOf);
      return { mappingId: idIn(mappings, path, mapping), address: locations.size + 1, line };
    });
  const labelOf = ([name, value]) => {
    if (name === "at")
      return { key: text("time"), num: value * 1000, numUnit: text("microseconds") };
    return {
      key: text(name),
      ...(typeof value === "string" ? { str: text(value) } : { num: value }),
    };
  };

  const time = { type: text(kind), unit: text("nanoseconds") };
  const sample = samples.map(({ stack, ms, values, ...labels }) => ({
    locationId: stack.map(locationOf).reverse(),
    value: values ?? [ms, ms * MS],
    label: Object.entries(labels).map(labelOf),
  }));
  const profile = new Profile({
    sampleType: types
      .map((type) => type.split("/").map(text))
      .map(([type, unit]) => ({ type, unit })),
    periodType: time,
    period: MS,
    timeNanos: BigInt(startUnixMs) * BigInt(MS),
    durationNanos: durationMs * MS,
    comment: comments.map(text),
    sample,
    mapping: [...mappings.values()],
    function: [...functions.values()],
    location: [...locations.values()],
    stringTable,
  });
  return scratch("pb", profile.encode());
}

/** The page of these samples. */
export function pageOf(samples, options) {
  return output("html", "report", pprofFile(samples, options));
}

/** The profile in a page, as the page reads it. */
export function profileIn(path) {
  return readProfile(/type="text\/plain">([^<]*)</.exec(readFileSync(path, "utf8"))[1]);
}
