// Checks a file against speedscope's schema, opens it in speedscope, and prints as JSON the rows of
// the Sandwich view for each of its profiles.
// usage: speedscope_table.js FILE

import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { launchChromium } from "../page/chromium.js";

const release = new URL("../../node_modules/speedscope/dist/release/", import.meta.url);
const path = process.argv[2];
const file = JSON.parse(readFileSync(path, "utf8"));
const schema = JSON.parse(readFileSync(new URL("file-format-schema.json", release), "utf8"));
const ajv = new Ajv({ strict: false });
if (!ajv.validate(schema, file)) throw new Error(ajv.errorsText());

// speedscope needs WebGL, which a machine with no GPU must emulate.
const browser = await launchChromium("--enable-unsafe-swiftshader");
try {
  const page = await browser.newPage();
  const tables = {};
  await page.goto(new URL("index.html", release).href);
  await page.setInputFiles("input[type=file]", path);
  await page.getByText("Sandwich").click();
  for (const { name } of file.profiles) {
    const rows = page.locator("tr:has(td):visible");
    await page.getByText(name).filter({ visible: true }).waitFor();
    await rows.first().waitFor();
    tables[name] = await rows.evaluateAll((all) =>
      all.map((row) => [...row.cells].map((cell) => cell.textContent)),
    );
    await page.keyboard.press("n");
  }
  console.log(JSON.stringify(tables));
} finally {
  await browser.close();
}
