import assert from "node:assert/strict";
import { test } from "node:test";
import {
  assertAccessible,
  button,
  dragFinger,
  linkTo,
  MARKUP,
  PHONE,
  sceneOf,
  waitForText,
  waitForTexts,
  withDashboard,
} from "./support/browser.mjs";
import { inkAt, offset, project, waitForInk } from "./support/overlay.mjs";
import {
  assertColour,
  assertNear,
  distance,
  waitForCell,
  waitForSpots,
} from "./support/pixels.mjs";
import { ask, startUpdraft, temporaryFolder } from "./support/updraft.mjs";
import { eventually } from "./support/wait.mjs";

// On the antimeridian, with targets to each side.
const CAMERA = "7/-30/180";
const START = Date.parse("2023-11-14T10:00:00Z");
const EAST = {
  id: MARKUP,
  callsign: `${MARKUP}!`,
  lon: 179.2,
  lat: -30.4,
  track: 90,
  alt: 0,
  speed: 399,
};
const NORTH = {
  id: "4b1805",
  callsign: "SWR12",
  lon: -179.8,
  lat: -30,
  track: 0,
  alt: 9999,
  speed: 1,
};
const RESTING = { id: "buoy", lon: 179.4, lat: -29.7, track: 90, speed: 0 };
const STALE = { id: "gone", lon: -179.4, lat: -30.5 };
const MISDATED = { id: "fast clock", t: "2099-01-01T00:00:00Z", lon: 179.2, lat: -30.1 };
const NAMELESS = { lon: 179.8, lat: -30.6 };
const ALL = [EAST, NORTH, RESTING, STALE, MISDATED, NAMELESS];
// NORTH has come from the west, across the line, and has climbed on the way.
const EARLIER = [
  { ...NORTH, lon: 179.6, alt: 0 },
  { ...NORTH, lon: 179.9, alt: 0 },
];

// A double cannot hold it.
const SERIAL = "9007199254740993";

const at = (seconds, report) =>
  JSON.stringify({ t: START + 1000 * seconds, ...report }).replace("{", `{"serial":${SERIAL},`);

async function serveTargets(context) {
  const flags = ["--data", await temporaryFolder(context), "--port", "0"];
  const server = await startUpdraft(context, ["serve", "-", "--input-format", "jsonl", ...flags]);
  server.send([
    at(0, STALE),
    ...EARLIER.map((report, index) => at(100 + index, report)),
    ...ALL.filter((report) => report !== STALE).map((report) => at(300, report)),
  ]);
  await eventually(async () => assert.ok((await ask(server.url, "api/about")).history.last));
  return server;
}

const field = (name) => `#target-fields div:has(dt:text-is("${name}")) dd`;

/** Resolves once something is drawn on the way between two points, one above the other. */
function seenBetween(page, lower, upper) {
  return page.waitForFunction(
    ([{ x, y: bottom }, { y: top }]) => {
      const context = document.querySelector(".overlay").getContext("2d");
      return context.getImageData(x, top + 10, 1, bottom - top - 20).data.some((value) => value);
    },
    [lower, upper],
  );
}

test("live targets, from their symbols to following one", async (context) => {
  const { url, send } = await serveTargets(context);
  const { value: ramp } = (await ask(url, "api/style")).ramps.dark;
  await withDashboard(linkTo(url, { map: CAMERA }), {}, async (page) => {
    const place = (report) => project(page, CAMERA, report);
    const waitForColour = (point, colour) =>
      eventually(async () => assertColour(await inkAt(page, point), colour));
    const [east, north] = [place(EAST), place(NORTH)];

    await context.test("they replace the heat, point along their heading, and fade", async () => {
      await waitForInk(page, [EAST, NORTH, RESTING, MISDATED, NAMELESS].map(place));
      await waitForInk(page, [offset(east, -4, 3)], [offset(east, 5, 5)]);
      await waitForInk(page, [offset(north, 3, 4)], [offset(north, -5, -5)]);
      await waitForInk(page, [], [offset(place(RESTING), -5, 5)]);
      assertNear((await inkAt(page, place(STALE))).opacity, 110, 50, "a stale one's opacity");
      const label = [14, 18, 22, 26].map((right) => inkAt(page, offset(north, right, 0)));
      assert.ok(
        (await Promise.all(label)).some(({ opacity }) => opacity > 200),
        "a label",
      );
      await waitForSpots(page, 0);
    });

    await context.test("the heat can be had instead, with a cell's value", async () => {
      await page.locator("#allow-targets").uncheck();
      await waitForCell(page, ALL.length, "1 target");
      await waitForInk(page, [], [east]);
      await eventually(() => assert.equal(sceneOf(page).targets, "off"));
      await page.locator("#allow-targets").check();
      await waitForInk(page, [east]);
    });

    await context.test("a target glides to its next report, even from a misdated one", async () => {
      const moved = { id: MISDATED.id, lon: MISDATED.lon, lat: -29.8 };
      const gliding = seenBetween(page, place(MISDATED), place(moved));
      send([at(301, moved)]);
      await gliding;
      await waitForInk(page, [place(moved)], [place(MISDATED)]);
    });

    await context.test("markup in an id and a callsign stays text", async () => {
      await page.mouse.move(east.x, east.y);
      await waitForText(page, "#tip", EAST.callsign);
      await page.keyboard.press("/");
      await page.keyboard.type("<IMG");
      await waitForTexts(page, "#search-results [role=option] > *", [EAST.callsign, MARKUP]);
      await page.locator("#search").fill("");
      await page.mouse.click(east.x, east.y);
      await waitForTexts(page, field("id"), [MARKUP]);
      await waitForTexts(page, "#target-title", [EAST.callsign]);
      await eventually(() => assert.equal(sceneOf(page).target, MARKUP));
      assert.equal(await page.locator("img[src=x]").count(), 0);
    });

    await context.test("a click gives the fields, and a trail in the key's colours", async () => {
      await page.mouse.click(north.x, north.y);
      await waitForTexts(page, field("alt"), ["9999"]);
      await waitForTexts(page, field("serial"), [SERIAL]);
      await waitForTexts(page, field("t"), ["2023-11-14 10:05:00 UTC"]);
      await waitForTexts(page, "#value-ticks span", ["0", "5K", "10K"]);
      const [low, high] = [179.75, 180].map((lon) => place({ lon, lat: NORTH.lat }));
      await waitForColour(low, ramp[0]);
      await waitForColour(high, ramp.at(-1));
      await assertAccessible(page);
      await button(page, "Speed").click();
      await waitForColour(high, ramp[0]);
      await waitForColour(east, ramp.at(-1));
    });

    await context.test("the map follows it, until the map is dragged", async () => {
      const waitForFollowing = (is) => page.locator(`#follow[aria-pressed=${is}]`).waitFor();
      const moved = { ...NORTH, lat: -29.5 };
      await button(page, "Follow").click();
      send([at(302, moved)]);
      await eventually(() => assert.equal(sceneOf(page).map, "7.00/-29.5000/-179.8000"));
      send([at(303, NORTH)]);
      await waitForTexts(page, field("lat"), ["-30"]);
      // A hand is slower than a frame, in which the map moves on.
      await page.mouse.move(300, 300);
      await page.mouse.down();
      await page.evaluate(
        () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
      );
      await page.mouse.move(340, 300, { steps: 2 });
      await page.mouse.up();
      await waitForFollowing(false);
      await button(page, "Follow").click();
      await waitForFollowing(true);
      await button(page, "Fit to the data").click();
      await waitForFollowing(false);
      await page.keyboard.press("Escape");
      await eventually(() => assert.deepEqual(sceneOf(page), {}));
    });

    await context.test("a filter picks among them, and a crowd becomes heat", async () => {
      await page.goto(linkTo(url, { map: CAMERA, filter: "speed > 100" }).href);
      await waitForInk(page, [east], [north, place(RESTING)]);
      const many = Array.from({ length: 1000 }, (_, id) => ({ ...STALE, id: `${id}`, speed: 200 }));
      send(many.map((report) => at(304, report)));
      const spot = await waitForCell(page, 2, "1,000 targets");
      assertNear(distance(spot, place(STALE)), 0, 5, "the crowd's distance from its place");
      await button(page, "Clear the filter").click();
      await waitForSpots(page, ALL.length);
    });

    await context.test("a misdated report does not stretch the timeline", async () => {
      await page.locator("#track").press("Home");
      await page.keyboard.press("PageUp");
      await waitForTexts(page, "#moment", ["2023-11-14 10:00:50 UTC"]);
    });
  });
});

test("on a phone, taps, search and the timeline work in both themes", async (context) => {
  const { url } = await serveTargets(context);
  const device = { ...PHONE, colorScheme: "light" };
  const { ramps } = await ask(url, "api/style");
  await withDashboard(linkTo(url, { map: CAMERA }), { device }, async (page) => {
    const north = project(page, CAMERA, NORTH);
    const waitForTheme = (theme) =>
      eventually(async () => {
        assert.equal(await page.locator("html").getAttribute("data-theme"), theme);
        assertColour(await inkAt(page, north), ramps[theme].value.at(-1));
      });
    await waitForTheme("light");
    await assertAccessible(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await waitForTheme("dark");
    await page.touchscreen.tap(north.x, north.y);
    await waitForTexts(page, field("callsign"), ["SWR12"]);
    await assertAccessible(page);
    await button(page, "Close").tap();
    await button(page, "Switch to the light theme").tap();
    await waitForTheme("light");
    await page.reload();
    await waitForTheme("light");

    await page.locator("#search").fill("100%");
    await waitForText(page, "#search-results", "No target found");
    await page.locator("#search").fill("uo");
    await page.getByRole("option", { name: "buoy" }).tap();
    await waitForTexts(page, field("speed"), ["0"]);
    await button(page, "Close").tap();
    const { x, y, width } = await page.locator("#track").boundingBox();
    await dragFinger(page, { x: x + width / 4, y: y + 9 }, { x: x + width / 2, y: y + 9 });
    await waitForText(page, "#legend", "Reports per cell");
    assert.match(await page.locator("#moment").textContent(), /10:01:1\d – 10:02:[23]\d/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  });
});
