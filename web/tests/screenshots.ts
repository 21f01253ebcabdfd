import { expect, test } from "./support/test";

const SCREENS = { laptop: { width: 1440, height: 900 }, phone: { width: 390, height: 844 } };

test("every lane and view, at two widths and in both themes", async ({ board, daemon, page }) => {
  const shoot = async (name: string) => {
    for (const [screen, size] of Object.entries(SCREENS)) {
      await page.setViewportSize(size);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: `test-results/screenshots/${name}-${screen}-${colorScheme}.png` });
      }
    }
    await page.setViewportSize(SCREENS.laptop);
  };
  const visit = async (name: string, path: string, text: string | RegExp) => {
    await board.go(path);
    await expect(page.getByText(text).locator("visible=true").last()).toBeVisible();
    await shoot(name);
  };

  await board.open();
  await visit("empty", "/", "No runs yet");

  daemon.openGate("slow");
  const [failed, answered, review] = await Promise.all([
    daemon.run("feature", "Loosen the lint rules for generated code", "failed"),
    daemon.run("feature", "Delete old sync tokens", "needs_you"),
    daemon.run("feature", "Export readings as CSV", "review"),
  ]);
  await daemon.afctl("answer", answered.id, "Keep them while a report uses them.");
  await daemon.reach(answered.id, "review");
  const [question, plan, graph, limited, stalled, queued, team] = await Promise.all([
    daemon.run("feature", "Delete old readings after two years", "needs_you"),
    daemon.run("approve", "Backfill the time zone column", "needs_you"),
    daemon.run("release", "Release 2.4.1", "running"),
    daemon.run("delegate", "Upgrade the router to version 7", "rate_limited"),
    daemon.run("delegate", "Find out why the sync test is flaky", "stalled"),
    daemon.run("soak", "Soak the sync server overnight", "queued", "--at", "02:00"),
    daemon.afctl("team", "architect,engineer,code-reviewer", "Should exports be queued or streamed?", "--detach"),
  ]);

  await visit("rail", "/", "waiting for you");
  await visit("question", `/runs/${question.id}`, /^delete those reports too$/);
  await visit("plan", `/runs/${plan.id}`, "Learn how many rows");
  await visit("steps", `/runs/${answered.id}/steps`, "Let the suite judge");
  await visit("correction", `/runs/${answered.id}/steps/build`, "sh tests/run.sh");
  await visit("output", `/runs/${answered.id}/steps/test`, "filters by date");
  await visit("violation", `/runs/${failed.id}/steps/build`, "Saved and rolled back");
  await visit("limited", `/runs/${limited.id}`, "It goes on by itself");
  await visit("stalled", `/runs/${stalled.id}`, "investigate");
  await visit("queued", `/runs/${queued.id}`, "It goes on by itself");
  await visit("graph", `/runs/${graph.id}/graph`, "Let people know");
  await visit("team", `/runs/${team.id}`, "The largest export");
  await visit("cost", "/cost", "Metered spend");

  await board.go(`/runs/${review.id}`);
  await board.region("src/csv.ts").getByRole("button", { name: "Comment on line 2", exact: true }).click();
  await page.keyboard.type("A leading tab or carriage return starts a formula too.");
  await board.button("Add comment").click();
  await page.mouse.move(0, 0);
  await shoot("review");
  await board.button("New run").click();
  await expect(page.getByLabel("Workspace")).toHaveValue("health-app");
  await shoot("form");
});
