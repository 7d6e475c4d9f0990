// Every test that needs a browser, once more in Firefox.

process.env.PAGE_BROWSER = "firefox";
for (const area of ["views", "filters", "moving", "source", "input"])
  await import(`./${area}_test.js`);
