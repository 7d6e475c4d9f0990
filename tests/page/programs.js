import { existsSync } from "node:fs";
import { join } from "node:path";

/**
 * The program that an environment variable names, or the first of these names on the PATH.
 * @param {string} variable
 * @param {string[]} names
 */
export function findProgram(variable, ...names) {
  const onPath = names
    .flatMap((name) => (process.env.PATH ?? "").split(":").map((folder) => join(folder, name)))
    .find(existsSync);
  const path = process.env[variable] ?? onPath;
  if (!path) throw new Error(`no ${names[0]}: install it, or set ${variable} to its path`);
  return path;
}
