import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { PATIENCE_MILLISECONDS } from "./wait.mjs";

// Small, because every pixel is drawn in software.
export const DESKTOP = { viewport: { width: 960, height: 600 } };
export const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true };

function findChromium() {
  const path = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, "chromium"))
    .find(existsSync);
  assert.ok(path, "chromium is not on PATH");
  return path;
}

export function launchChromium() {
  return chromium.launch({
    executablePath: findChromium(),
    args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"],
  });
}

/**
 * Opens the dashboard and hands the page to `use`. Afterwards it fails on any request to another
 * host, and on any console error but those that match `expectedErrors`.
 */
export async function withDashboard(url, { device = DESKTOP, expectedErrors }, use) {
  const browser = await launchChromium();
  try {
    // With reduced motion the map jumps rather than glides, so it is still when it is judged.
    const page = await browser.newPage({
      ...device,
      reducedMotion: "reduce",
      ignoreHTTPSErrors: true,
    });
    page.setDefaultTimeout(PATIENCE_MILLISECONDS);
    const faults = [];
    const checkHost = (request) => {
      const { host } = new URL(request.url().replace(/^blob:/, ""));
      if (host && host !== url.host) faults.push(`outside request: ${request.url()}`);
    };
    page.on("request", checkHost);
    page.on("websocket", checkHost);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      const text = message.text();
      const isFault = message.type() === "error" || /INVALID_/.test(text);
      if (isFault && !expectedErrors?.test(text)) faults.push(text);
    });

    await page.goto(url.href);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

export async function drag(page, from, to) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 4 });
  await page.mouse.up();
}

export async function dragFinger(page, from, to) {
  const devtools = await page.context().newCDPSession(page);
  const touch = (type, touchPoints) =>
    devtools.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", [from]);
  await touch("touchMove", [to]);
  await touch("touchEnd", []);
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

export function waitForText(page, selector, text) {
  return page.locator(selector).getByText(text, { exact: true }).waitFor();
}
