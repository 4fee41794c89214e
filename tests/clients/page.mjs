// Opens an HTML file in Chromium, and prints what it shows and what it asked the network for.
// Arguments: FILE
import { pathToFileURL } from "node:url";
import { withPage } from "./browser.mjs";

await withPage(async (page, screenshot) => {
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(process.argv[2]).href);
  await screenshot("export");
  const widths = await page.evaluate(() => [...document.images].map((image) => image.naturalWidth));
  console.log(JSON.stringify({ requests: requests.slice(1), widths, text: await page.locator("body").innerText() }));
});
