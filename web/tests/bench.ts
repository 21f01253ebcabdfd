import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Daemon } from "./support/daemon";
import { expect, test } from "./support/test";

const RUNS = 10_000;
const FILES = 5_000;
/** A command step is four events, and a tool call two. */
const STEPS = 25_000;
const TOOL_CALLS = 50_000;
const TICKS = 30;
const ROUNDS = 5;

const WORKFLOWS = {
  "tiny.star": script('run.command("only", ["true"], why = "Leave a finished run behind")'),
  "many_steps.star": script(
    `for _ in range(${STEPS}):\n        run.command("step", ["true"], why = "Lengthen the trace")`,
  ),
  "many_calls.star": script('run.agent("work", "chatty", why = "Lengthen the trace", prompt = "Go")'),
  "ticks.star": script(
    `run.command("tick", ["node", "-e", "setInterval(() => console.log(Date.now()), 250)"], why = "Print the time")`,
  ),
  "wide.star": `def workflow(run):
    run.command("write", run.input, why = "Change very many files")
    return run.verdict(True, "written")`,
};

function script(body: string): string {
  return `WORKSPACE = False\ndef workflow(run):\n    ${body}\n    return run.verdict(True, "it ran")\n`;
}

const quantile = (values: number[], at: number) =>
  values.toSorted((a, b) => a - b)[Math.floor(at * (values.length - 1))];

async function fill(daemon: Daemon) {
  for (const [name, text] of Object.entries(WORKFLOWS)) writeFileSync(join(daemon.state, "workflows", name), text);
  for (let n = 0; n < RUNS; n++) {
    writeFileSync(
      join(daemon.state, "queue", `${n}.json`),
      JSON.stringify({ workflow: "tiny", input: `Request ${n}` }),
    );
  }
  const done = async () => (await daemon.afctl<unknown[]>("list", "--state", "done", "--all")).length;
  await expect.poll(done, { timeout: 900_000, intervals: [10_000] }).toBe(RUNS);

  daemon.env.TOOL_CALLS = String(TOOL_CALLS);
  const write = `for n in $(seq ${FILES}); do sed "s/since/since$n/" src/export.ts > src/export$n.ts; done`;
  const runs = {
    steps: await daemon.afctl("run", "many_steps"),
    calls: await daemon.afctl("run", "many_calls"),
    wide: await daemon.afctl("run", "wide", write),
  };
  expect(Object.values(runs).map(({ state }) => state)).toEqual(["done", "done", "review"]);
  return runs;
}

/** Milliseconds from the start of a fresh load to the first frame that shows `selector`: the median of several. */
async function timeLoad(page: Page, url: string, selector: string): Promise<number> {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await page.goto("about:blank");
    await page.goto(url, { waitUntil: "commit" });
    const shown = await page.waitForFunction((wanted) => document.querySelector(wanted) && performance.now(), selector);
    times.push((await shown.jsonValue()) as number);
  }
  return quantile(times, 0.5);
}

/** The 95th percentile of the time between frames, while the list around `selector` scrolls 3,600 pixels a second. */
async function timeScroll(page: Page, selector: string): Promise<number> {
  const frames = await page.evaluate(async (inside) => {
    let scroller = document.querySelector(inside);
    while (scroller && getComputedStyle(scroller).overflowY !== "auto") scroller = scroller.parentElement;
    const times = [];
    for (let frame = 0; frame < 180; frame++) {
      times.push(await new Promise(requestAnimationFrame));
      scroller?.scrollBy(0, 60);
    }
    if (!scroller?.scrollTop) throw new Error("nothing scrolled");
    return times.slice(1).map((time, index) => time - times[index]);
  }, selector);
  return quantile(frames, 0.95);
}

/** From a process printing a line to the frame after it is drawn. */
async function timeEvents(page: Page): Promise<number> {
  await expect(page.getByRole("group", { name: "Output" })).toBeVisible();
  const delays = await page.evaluate(async (count) => {
    const latest = () => Number(document.querySelector("[aria-label=Output]")?.textContent.trim().split("\n").at(-1));
    const found = [];
    for (let seen = latest(); found.length < count;) {
      await new Promise(requestAnimationFrame);
      if (latest() > seen) found.push(Date.now() - (seen = latest()));
    }
    return found;
  }, TICKS);
  return quantile(delays, 0.95);
}

test("the board at scale", async ({ board, daemon, page }) => {
  const { steps, calls, wide } = await fill(daemon);
  page.setDefaultTimeout(120_000);
  const rows: Record<string, { measured: string; target: string; met: string }> = {};
  const note = (what: string, value: number, target: number, unit = "ms") => {
    rows[what] = {
      measured: `${Math.round(value)} ${unit}`,
      target: `${target} ${unit}`,
      met: value <= target ? "yes" : "NO",
    };
  };

  await board.open();
  await expect(board.cards().first()).toBeVisible();
  const bytes = await page.evaluate(() =>
    [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
      .filter(({ name }) => !name.includes("/agentflows.v1."))
      .reduce((sum, entry) => sum + (entry as PerformanceResourceTiming).encodedBodySize, 0),
  );
  note("First load, compressed", bytes / 1000, 200, "KB");

  const { origin } = new URL(page.url());
  const views = [
    [`Rail of ${RUNS} runs`, "/", "[data-lane]", 300],
    [`100,000 events as ${STEPS} steps`, `/runs/${steps.id}`, "[data-step]", 1000],
    ["100,000 events in one open step", `/runs/${calls.id}/steps/work`, "[aria-label='Tool calls'] button", 1000],
    [`Diff of ${FILES} files`, `/runs/${wide.id}`, ".diff-code", 1000],
  ] as const;
  for (const [what, path, selector, target] of views) {
    note(`${what}: open`, await timeLoad(page, `${origin}/#${path}`, selector), target);
    // One missed frame at 60 Hz.
    note(`${what}: frame in a scroll, p95`, await timeScroll(page, selector), 34);
  }

  const ticks = await daemon.run("ticks", "Tick", "running");
  await board.go(`/runs/${ticks.id}/steps/tick`);
  note("Output to screen, p95", await timeEvents(page), 100);
  console.table(rows);
});
