import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/test";

test("runs sort into lanes, and keys, search and filters move through them", async ({ board, daemon, page }) => {
  await Promise.all([
    daemon.run("feature", "Delete old readings", "needs_you"),
    daemon.run("feature", "Export readings as CSV", "review"),
    daemon.run("delegate", "Upgrade the router", "rate_limited"),
    daemon.run("delegate", "Find the flaky test", "stalled"),
    daemon.run("soak", "Soak it tonight", "queued", "--at", "2h"),
    daemon.run("feature", "Loosen the checks", "failed"),
  ]);
  await board.open();
  await expect(page).toHaveTitle("(2) agentflows");
  const titles = ["Delete old", "Export readings", "Upgrade the router", "Find the flaky", "Soak it", "Loosen"];
  await expect(board.cards()).toContainText(titles);
  await expect(board.cards("review")).toHaveText(/^(Review)?Export readings as CSV/);
  await expect(board.cards("running")).toContainText(/Rate limit resets .*\d:\d\d/);
  await board.expectAccessible();

  const heading = page.getByRole("heading", { level: 1 });
  for (const title of titles) {
    await page.keyboard.press("j");
    await expect(heading).toContainText(title);
  }
  await page.keyboard.press("k");
  await expect(heading).toContainText("Soak it");

  await page.keyboard.press("/");
  await page.keyboard.type("READINGS");
  await expect(board.cards()).toHaveText([/Delete old/, /Export readings/]);
  await board.button("Filters").click();
  await page.getByLabel("Filter by state").selectOption("review");
  await expect(board.cards()).toHaveText([/Export readings/]);
});

test("a long lane loads as it is scrolled", async ({ board, daemon, page }) => {
  await daemon.afctl("pause");
  await daemon.run("soak", "The oldest", "queued");
  for (let n = 0; n < 120; n++) writeFileSync(join(daemon.state, "queue", `${n}.json`), '{"workflow": "soak"}');
  await expect.poll(async () => (await daemon.afctl<unknown[]>("list", "--limit", "200")).length).toBe(121);
  await board.open();
  await expect(page.getByRole("navigation")).toContainText("The queue is paused");
  await board.cards().first().hover();
  await expect(async () => {
    await page.mouse.wheel(0, 5000);
    await expect(board.cards().last()).toContainText("The oldest", { timeout: 200 });
  }).toPass();
  expect(await board.cards().count()).toBeLessThan(40);
});

test("on a phone, the rail and the run take turns", async ({ board, daemon, page }) => {
  await daemon.run("feature", "Export readings as CSV", "review");
  await page.setViewportSize({ width: 390, height: 844 });
  await board.open();
  await board.cards("review").click();
  await expect(board.button("Accept")).toBeInViewport({ ratio: 1 });
  await expect(board.cards()).toBeHidden();
  await page.getByRole("link", { name: "All runs" }).click();
  await expect(board.cards("review")).toBeVisible();
});
