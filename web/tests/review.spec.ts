import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./support/test";

test("line comments go back as a revision, and accepting merges nothing", async ({ board, daemon, page, context }) => {
  const { id, worktree } = await daemon.run("feature", "Export readings as CSV", "review");
  const main = daemon.git("rev-parse", "main");
  await board.open(`/runs/${id}`);
  const file = board.region("src/export.ts");
  await expect(file.locator(".diff-code-insert .token.keyword").first()).toHaveText("import");
  await expect(board.region("Checks")).toContainText("Verified nothing");

  await file.getByRole("button", { name: "Comment on line 6", exact: true }).click();
  await page.keyboard.type("Make it optional");
  await board.button("Add comment").click();
  await page.reload();
  await expect(file).toContainText("Make it optional");
  await board.expectAccessible();

  await board.button("Revise (1)").click();
  await page.getByLabel("Feedback").fill("Nearly there");
  await board.button("Send revision").click();
  await expect(board.step("commit.2")).toBeVisible();
  await expect(board.state).toHaveText("Review");
  expect(readFileSync(join(worktree, "src/feedback.txt"), "utf8")).toContain(
    'Nearly there\n\nsrc/export.ts:6\n>   format: "json" | "csv";\nMake it optional',
  );

  await page.getByRole("tab", { name: "Review" }).click();
  await board.region("4 files changed").getByRole("button", { name: "src/feedback.txt" }).click();
  await expect(board.region("src/feedback.txt")).toBeInViewport();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await board.button("Copy the merge command").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(new RegExp(`merge .*af/${id}`));
  await board.button("Accept").click();
  await expect(board.state).toHaveText("Accepted");
  await expect(page).toHaveTitle("agentflows");
  expect(daemon.git("rev-parse", "main")).toBe(main);
});

test("overlaps and stale tests are marked, and J goes on after a rejection", async ({ board, daemon, page }) => {
  const older = await daemon.run("feature", "Export readings as CSV", "review");
  const newer = await daemon.run("feature", "Export readings for a spreadsheet", "review");
  appendFileSync(join(newer.worktree, "src/csv.ts"), "// edited after the tests\n");
  await board.open(`/runs/${newer.id}`);
  await expect(page.getByRole("complementary")).toContainText(
    `Run ${older.id.slice(-6)}, also in review, changes src/csv.ts`,
  );
  await expect(board.region("Tests and commands")).toContainText("Stale");

  await page.keyboard.press("x");
  await page.getByLabel("Reason").fill("The other run does this");
  await board.button("Reject run").click();
  await expect(board.cards("finished")).toContainText("Rejected");
  expect((await daemon.afctl("status", newer.id)).reason).toBe("The other run does this");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await page.keyboard.press("j");
  await expect(page).toHaveURL(new RegExp(older.id));
});
