import assert from "node:assert/strict";
import { test } from "node:test";
import { button, waitForText, withDashboard } from "./support/browser.mjs";
import { waitForSpots } from "./support/pixels.mjs";
import { crowd, serveLines } from "./support/updraft.mjs";

test("a finished file shows its account, and no flight controls", async (context) => {
  const { url } = await serveLines(context, [...crowd(3, 8, 47), "not a report"]);
  await withDashboard(url, {}, async (page) => {
    await waitForText(page, "#state", "Finished");
    await waitForText(page, "#reports", "3");
    await waitForText(page, "#rejected", "1");
    await waitForText(page, "#time", "2023-11-14 22:13:20 UTC");
    await waitForSpots(page, 1);
    assert.equal(await button(page, "Launch flights").isVisible(), false);
    assert.equal(await button(page, "Draw a flight").isVisible(), false);
  });
});

test("the page reconnects when the server restarts, and shows the new data", async (context) => {
  const server = await serveLines(context, [...crowd(1, 6, 46), ...crowd(1, 10, 48)]);
  await withDashboard(
    server.url,
    { expectedErrors: /WebSocket connection|ERR_CONNECTION/ },
    async (page) => {
      await waitForSpots(page, 2);
      await server.stop();
      await waitForText(page, "#state-message", "Connection lost. Reconnecting…");

      const elsewhere = [-75, -74, -73].flatMap((lon) => crowd(1, lon, 40));
      await serveLines(context, elsewhere, { port: server.url.port });
      await waitForText(page, "#state", "Finished");
      await waitForSpots(page, 3);
    },
  );
});
