// Command lines in little room. A compiler's is mostly flags, with the file somewhere among them.

import { fileName } from "./format.js";

const SHORT_COMMAND = 60;

/**
 * Shortens long commands to their program's name and the words that most of its runs do not have.
 * @param {string[]} commands all different
 */
export function abridgeCommands(commands) {
  const lines = commands.map((command) => command.split(" "));
  /** How many runs of a program have a word. @type {Map<string, number>} */
  const counts = new Map();
  for (const words of lines)
    for (const key of new Set(words.map((word) => `${words[0]} ${word}`)))
      counts.set(key, (counts.get(key) ?? 0) + 1);

  return lines.map(([program, ...words], index) => {
    const runs = counts.get(`${program} ${program}`) ?? 0;
    if (runs < 2 || commands[index].length <= SHORT_COMMAND) return commands[index];
    const rare = words.map((word) =>
      2 * (counts.get(`${program} ${word}`) ?? 0) > runs ? "…" : word,
    );
    return [fileName(program), ...rare].join(" ").replace(/…( …)+/g, "…");
  });
}
