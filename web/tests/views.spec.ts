import { expect, test } from "./support/test";

test("a graph shows live status and the branch that was skipped", async ({ board, daemon }) => {
  const { id } = await daemon.run("release", "Release 2.4.1", "running");
  await board.open(`/runs/${id}/graph`);
  const node = (name: string) => board.main.getByRole("link", { name });
  await expect(node("Skipped migration_guide")).toBeVisible();
  await expect(node("Running package")).toBeVisible();
  await expect(node("Pending announce")).toBeVisible();
  await board.expectAccessible();

  daemon.openGate("package");
  await node("Passed announce").click();
  await expect(board.region("Step announce").getByRole("group", { name: "Output" })).toHaveText("out");
});

test("a proposed plan is drawn before it is approved", async ({ board, daemon, page }) => {
  const { id } = await daemon.run("approve", "Backfill the column", "needs_you");
  await board.open(`/runs/${id}`);
  await expect(page.getByRole("group", { name: "The plan as a graph" })).toContainText(
    "Fill the new column in batches",
  );
  await board.expectAccessible();
  await board.button("yes").click();
  await expect(board.state).toHaveText("Done");
});

test("a team reads as a conversation that a person can join", async ({ board, daemon, page }) => {
  const members = "architect,engineer,code-reviewer";
  const { id } = await daemon.afctl("team", members, "Queue exports, or stream them?", "--turns", "4", "--detach");
  await board.open(`/runs/${id}`);
  await expect(page.getByRole("article", { name: "engineer" })).toContainText("The largest export takes 300 ms");
  await expect(page.getByRole("article", { name: "code-reviewer" })).toContainText("Thinking");
  await page.getByLabel("Say something to the team").fill("We have no worker fleet");
  await board.button("Interject").click();
  const said = page.getByRole("article", { name: "You" }).filter({ hasText: "We have no worker fleet" });
  await expect(said).toBeVisible();
  await board.expectAccessible();

  daemon.openGate("reviewer");
  await expect(board.state).toHaveText("Done");
  await expect(said).toHaveCount(1);
  await expect(page.getByRole("article", { name: "code-reviewer" })).toContainText("Agrees");
});

test("cost is charted by day and agent", async ({ board, daemon, page }) => {
  await daemon.run("feature", "Export readings as CSV", "review");
  await board.open();
  await board.button("Cost").click();
  await expect(page.getByRole("figure").getByRole("img", { name: /engineer \$0\.36/ })).toBeVisible();
  await expect(page.getByRole("row", { name: "architect" })).toContainText("$0.11");
  await expect(page.getByRole("button", { pressed: true })).toContainText("$0.47");
  await board.expectAccessible();
});

test("a link to no run says so", async ({ board }) => {
  await board.open("/runs/nothing-like-it");
  await expect(board.main.getByRole("alert")).toContainText("nothing-like-it");
});
