import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

/**
 * Starts the browser that $CHROMIUM names, or the first on the PATH.
 * @param {string[]} flags
 */
export function launchChromium(...flags) {
  const onPath = ["chromium", "google-chrome", "chromium-browser"]
    .flatMap((name) => (process.env.PATH ?? "").split(":").map((folder) => join(folder, name)))
    .find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  if (!executablePath) throw new Error("no Chromium: install it, or set CHROMIUM to its path");
  // Only files are opened, so the browser has no name to look up.
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND", ...flags];
  return chromium.launch({ executablePath, args });
}
