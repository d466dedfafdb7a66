// Opens the example page and picks each frame in turn: visit.js CHROMIUM URL FRAME...
// Prints what the page showed at the start and after each frame, and every address that it asked for.
import { chromium } from "playwright-core";

const [executablePath, url, ...frames] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage();
  const [shown, requests] = [[], []];
  page.on("request", (request) => requests.push(request.url()));

  async function look() {
    const verdict = await page.locator("output", { hasText: /ready|accept|refuse/ }).textContent();
    shown.push([verdict, await page.getByRole("alert").textContent()]);
  }

  await page.goto(url);
  await look();
  for (const frame of frames) {
    await page.locator("input").setInputFiles(frame);
    await look();
  }
  console.log(JSON.stringify({ shown, requests }));
} finally {
  await browser.close();
}
