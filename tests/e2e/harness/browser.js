// Headless Chromium for browser.py. Each line of input is an expression over `page` and `seen`, as a JSON string;
// each line of output is its value or its error.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2] });
const page = await browser.newPage({ locale: "en-US", viewport: { width: 1280, height: 900 } });
page.setDefaultTimeout(60000);

const seen = { problems: [], requests: [] };
page.on("pageerror", (error) => seen.problems.push(error.message));
page.on("console", (message) => message.type() === "error" && seen.problems.push(message.text()));
page.on("dialog", (dialog) => seen.problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => seen.requests.push(request.url()));

for await (const line of createInterface({ input: process.stdin })) {
  try {
    const value = await new Function("page", "seen", `return ${JSON.parse(line)}`)(page, seen);
    console.log(JSON.stringify({ value: value ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();
