import playwright from "playwright-core";
import { findProgram } from "./programs.js";

/** Only files are opened, so the browser stays offline and looks up no name. */
const OFFLINE = {
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "browser.region.network.url": "",
  "dom.push.connection.enabled": false,
  "media.gmp-manager.updateEnabled": false,
};

/** An ordinary Firefox speaks WebDriver BiDi. Playwright's `firefox` needs a patched one. */
export function launchFirefox() {
  return playwright._bidiFirefox.launch({
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
    args: ["--offline"],
    firefoxUserPrefs: {
      ...OFFLINE,
      "fission.autostart": false,
      "dom.ipc.processPrelaunch.enabled": false,
    },
  });
}
