import { expect, test } from "./support/test";

test("the empty board teaches the first command, and a run queued from the form can be watched", async ({
  board,
  daemon,
  page,
}) => {
  await board.open();
  await expect(board.main).toContainText("afctl demo");
  await board.expectAccessible();

  await board.button("New run").click();
  await page.getByLabel("Workflow").selectOption("soak");
  await page.getByLabel("Request").fill("Soak the sync server");
  await board.expectAccessible();
  await board.button("Queue").click();
  await expect(board.cards("running")).toHaveText(/^Hold the server under load/);

  await board.region("Waterfall").getByRole("button", { name: "soak, attempt 1: running" }).click();
  await expect(page).toHaveURL(/\/steps\/soak$/);
  const output = page.getByRole("group", { name: "Output" });
  await expect(output.getByText("warmed up")).toHaveCSS("color", "rgb(21, 112, 58)");
  await expect(output).not.toContainText("half way");
  daemon.openGate("first");
  await expect(output).toHaveText("warmed up half way");
  await expect(board.state).toHaveText("Running");
  await board.expectAccessible();

  daemon.openGate("second");
  await expect(board.state).toHaveText("Done");
  await expect(board.cards("finished")).toHaveCount(1);
});

test("a refused request keeps the form and says why", async ({ board, daemon, page }) => {
  await board.open();
  await board.button("New run").click();
  await page.getByLabel("Workflow").selectOption("feature");
  await page.getByLabel("Request").fill("Export readings");
  await page.getByLabel("Workspace").fill("no-such-place");
  await board.button("Queue").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("no-such-place");
  await expect(page.getByLabel("Request")).toHaveValue("Export readings");
  expect(await daemon.afctl("list")).toEqual([]);
});

test("a question is answered beside it, and the wait shows in the waterfall", async ({ board, daemon, page }) => {
  const { id } = await daemon.run("feature", "Delete old readings", "needs_you");
  await board.open(`/runs/${id}`);
  await expect(page).toHaveTitle("(1) agentflows");
  await expect(board.region("Question").locator("strong")).toHaveText("delete those reports too");
  await board.expectAccessible();

  await page.keyboard.press("i");
  await page.keyboard.type("Keep them");
  await page.keyboard.press("Control+Enter");
  await expect(board.state).toHaveText("Review");
  await expect(board.region("Waterfall").getByRole("img", { name: "Wait: Answer" })).toBeAttached();
  await board.step("plan").click();
  await expect(board.region("Your answer")).toContainText("Keep them");
});

test("an agent step shows its correction, checks, tool calls, prompts and handoff", async ({ board, daemon, page }) => {
  const { id } = await daemon.run("feature", "Export readings as CSV", "review");
  await board.open(`/runs/${id}/steps/build`);
  await expect(board.region("Waterfall").getByRole("button", { name: "build, attempt 1: rejected" })).toBeVisible();

  const [first, second] = [board.region("Attempt 1"), board.region("Attempt 2")];
  await expect(first.getByRole("listitem").filter({ hasText: "src/csv.ts" })).toContainText("no test changed with it");
  await expect(second).toContainText("corrects attempt 1");
  await expect(second).toContainText("2 of 2 passed");
  await expect(second.getByRole("img", { name: "Verified nothing" })).toBeVisible();
  await second.getByRole("button", { name: "sh tests/run.sh" }).click();
  await expect(second.getByRole("group", { name: "Result" })).toHaveText("3 passed");
  await second.getByText("The exact prompt").click();
  await expect(second.getByRole("group", { name: "The exact prompt" })).toContainText("no test changed with it");
  await page.getByText("Handoff, as accepted").click();
  await expect(board.region("Step build")).toContainText('"status": "success"');
  await board.expectAccessible();
});

test("a boundary violation shows what was rolled back", async ({ board, daemon }) => {
  const { id } = await daemon.run("feature", "Loosen the checks", "failed");
  await board.open(`/runs/${id}/steps/build`);
  await expect(board.region("Attempt 1")).toContainText(/Saved and rolled back\s*ci\.yaml/);
  await board.expectAccessible();
});

test("a run is killed, resumed and forked", async ({ board, daemon, page }) => {
  const { id } = await daemon.run("soak", "Soak the sync server", "running");
  await board.open(`/runs/${id}`);
  await expect(board.step("soak")).toBeVisible();
  await board.button("Kill").click();
  await board.button("Kill run").click();
  await expect(board.state).toHaveText("Killed");

  daemon.openGate("first");
  daemon.openGate("second");
  await board.button("Resume").click();
  await board.button("Resume run").click();
  await expect(board.state).toHaveText("Done");

  await board.button("Fork").click();
  await page.getByLabel("From step").selectOption("soak");
  await board.button("Fork run").click();
  await expect(board.main).toContainText(`fork of ${id.slice(-6)}`);
  await expect(board.step("prepare")).toContainText("Reused");
  await expect(board.cards("finished")).toHaveCount(2);
});

test("the page goes on after the daemon dies and comes back", async ({ board, daemon, page }) => {
  const { id } = await daemon.run("soak", "Soak the sync server", "running");
  await board.open(`/runs/${id}/steps/soak`);
  await expect(page.getByRole("group", { name: "Output" })).toContainText("warmed up");

  await daemon.stop("SIGKILL");
  await expect(page.getByRole("alert").first()).toContainText("The daemon is not answering");
  daemon.listenOn(Number(new URL(page.url()).port));
  await daemon.start();
  daemon.openGate("first");
  daemon.openGate("second");

  await expect(board.state).toHaveText("Done");
  await expect(board.region("Attempt 2").getByRole("group", { name: "Output" })).toHaveText("warmed up half way");
  await expect(board.cards("finished")).toHaveCount(1);
  await expect(page.getByRole("alert")).toHaveCount(0);
});
