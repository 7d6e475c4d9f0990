import { chromium } from "playwright-core";
import { findProgram } from "./programs.js";

/** @param {string[]} flags */
export function launchChromium(...flags) {
  const executablePath = findProgram("CHROMIUM", "chromium", "google-chrome", "chromium-browser");
  // Only files are opened, so the browser has no name to look up.
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND", ...flags];
  return chromium.launch({ executablePath, args });
}
