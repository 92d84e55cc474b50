// node firefox.js FIREFOX ADDRESS FOLDER: runs a notebook's demo, drags it, and prints what the card says.
import puppeteer from "puppeteer-core";

const [executablePath, address, folder] = process.argv.slice(2);
const extraPrefsFirefox = { "webgl.force-enabled": true };
const browser = await puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  await page.setViewport({ width: 1280, height: 900 });
  await page.goto(address);
  await page.waitForFunction(
    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
  );
  await page.waitForSelector("#jupyterlab-splash", { hidden: true });
  await page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')");
  const card = await page.waitForSelector(".sv-card[aria-busy=false]");
  const globe = await card.$("canvas");
  await globe.screenshot({ path: `${folder}/before.png` });
  const { x, y, width, height } = await globe.boundingBox();
  await page.mouse.move(x + width / 2, y + 0.2 * height);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 0.8 * height, { steps: 6 });
  await page.mouse.up();
  await page.waitForFunction(
    (node) => node.textContent.includes("From level") || node.textContent.includes("Error"),
    {},
    card,
  );
  await globe.screenshot({ path: `${folder}/after.png` });
  console.log(await card.evaluate((node) => node.textContent));
} finally {
  await browser.close();
}
