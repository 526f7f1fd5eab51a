import assert from "node:assert/strict";
import { test } from "node:test";
import { button, drag, dragFinger, PHONE, waitForText, withDashboard } from "./support/browser.mjs";
import { distance, findSpots, waitForSpots } from "./support/pixels.mjs";
import { startEmptyDemo } from "./support/updraft.mjs";
import { eventually } from "./support/wait.mjs";

/** Points along the Hermite curve whose tangents are three times the two arrows. */
function curveAlong([start, startTip], [end, endTip]) {
  return Array.from({ length: 201 }, (_, step) => {
    const progress = step / 200;
    const rest = 1 - progress;
    const along = (axis) =>
      rest ** 3 * start[axis] +
      3 * rest ** 2 * progress * startTip[axis] +
      3 * rest * progress ** 2 * (2 * end[axis] - endTip[axis]) +
      progress ** 3 * end[axis];
    return { progress, x: along("x"), y: along("y") };
  });
}

/** Every place at which a lone flight is seen, from when it appears until it has gone. */
async function watchFlight(page) {
  const sightings = await waitForSpots(page, 1);
  await eventually(async () => {
    const spots = await findSpots(page);
    sightings.push(...spots);
    assert.equal(spots.length, 0, "the flight ends");
  });
  return sightings;
}

test("the button launches flights, whose heat appears, moves and drains", async (context) => {
  const { url } = await startEmptyDemo(context);
  await withDashboard(url, {}, async (page) => {
    await waitForText(page, "#state", "No data yet");
    await waitForSpots(page, 0);
    await button(page, "Launch flights").click();

    const before = await eventually(async () => {
      const spots = await findSpots(page);
      assert.ok(spots.length > 50, "heat appears");
      return spots;
    });
    await waitForText(page, "#state", "Live");
    await eventually(async () => {
      const isNew = (spot) => before.every((old) => distance(old, spot) > 8);
      assert.ok((await findSpots(page)).filter(isNew).length > 20, "heat moves");
    });
    await waitForText(page, "#targets", "0");
    await waitForSpots(page, 0);
  });
});

test("two dragged arrows launch one flight that follows them", async (context) => {
  const first = [
    { x: 300, y: 400 },
    { x: 300, y: 300 },
  ];
  const second = [
    { x: 640, y: 340 },
    { x: 680, y: 420 },
  ];
  const { url } = await startEmptyDemo(context);
  await withDashboard(url, {}, async (page) => {
    await button(page, "Draw a flight").click();
    // Over a small region, a curve on the globe and one on the screen are the same.
    for (let step = 0; step < 5; step++) await button(page, "Zoom in").click();
    await drag(page, ...first);
    assert.equal(await page.locator("#arrows path").count(), 1);
    await drag(page, ...second);

    const curve = curveAlong(first, second);
    const nearest = (spot) =>
      curve.reduce((best, point) => (distance(point, spot) < distance(best, spot) ? point : best));
    const sightings = await watchFlight(page);
    for (const spot of sightings) {
      assert.ok(distance(spot, nearest(spot)) < 10, `${spot.x},${spot.y} is off the curve`);
    }
    assert.ok(nearest(sightings[0]).progress < 0.25, "it starts at the first arrow");
    assert.ok(nearest(sightings.at(-1)).progress > 0.75, "it ends at the second arrow");
  });
});

test("on a phone, Escape cancels, fingers draw, and a refusal is shown as text", async (context) => {
  const error = "<img src=x> is no flight";
  const { url } = await startEmptyDemo(context);
  await withDashboard(url, { device: PHONE, expectedErrors: /status of 400/ }, async (page) => {
    let requests = 0;
    await page.route("**/api/flights", (route) => {
      requests++;
      return route.fulfill({ status: 400, json: { error } });
    });

    await button(page, "Draw a flight").tap();
    await dragFinger(page, { x: 100, y: 300 }, { x: 150, y: 260 });
    await page.locator("#arrows path").waitFor();
    await page.keyboard.press("Escape");
    assert.equal(await page.locator("#arrows *").count(), 0);

    await button(page, "Draw a flight").click();
    await dragFinger(page, { x: 100, y: 300 }, { x: 150, y: 260 });
    await dragFinger(page, { x: 250, y: 380 }, { x: 300, y: 400 });
    await waitForText(page, "#error", `Could not launch: ${error}`);
    assert.equal(requests, 1);
  });
});
