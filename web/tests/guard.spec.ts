import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import { expect, test } from "./support/test";

const MARKUP =
  "<script>window.ran=1</script><img src=x onerror=window.ran=1> ![pixel](http://tracker.invalid/p.png) [link](javascript:window.ran=1)";

/** The HTTP status of a call to the board at `origin`. */
async function statusOf(origin: string, headers: Record<string, string>): Promise<number | undefined> {
  const call = request(`${origin}/agentflows.v1.Agentflows/ListRuns`, {
    method: "POST",
    headers: { "content-type": "application/grpc-web+proto", ...headers },
  });
  const [response] = (await once(call.end(Buffer.alloc(5)), "response")) as [IncomingMessage];
  return response.resume().statusCode;
}

test("a missing token, a foreign Host and a foreign Origin are each refused", async ({ daemon, page, context }) => {
  const link = await daemon.link();
  const { origin } = new URL(link);
  expect((await page.goto(origin))?.status()).toBe(401);
  await expect(page.locator("body")).toContainText("afctl board");

  await page.goto(link);
  await expect(page).toHaveURL(`${origin}/`);
  const [session] = await context.cookies();
  expect(session).toMatchObject({ httpOnly: true, sameSite: "Strict" });
  const cookie = `${session.name}=${session.value}`;
  expect(await statusOf(origin, { cookie, origin })).toBe(200);
  expect(await statusOf(origin, { origin })).toBe(401);
  expect(await statusOf(origin, { cookie, host: "board.invalid" })).toBe(403);
  expect(await statusOf(origin, { cookie, origin: "http://board.invalid" })).toBe(403);

  await context.clearCookies();
  expect((await page.goto(link))?.status()).toBe(401);
});

test("the environment of a request reaches no reply", async ({ board, daemon, page }) => {
  daemon.env.ORDINARY_SETTING = "only-in-the-shell";
  const { id } = await daemon.run("feature", "Delete old readings", "needs_you");
  const replies: Promise<string>[] = [];
  const inspect = await page.context().newCDPSession(page);
  await inspect.send("Network.enable");
  const text = (data = "") => Buffer.from(data, "base64").toString();
  // Unlike `response.body()`, this also reads streams that never end.
  inspect.on("Network.responseReceived", ({ requestId }) => {
    const streamed = inspect
      .send("Network.streamResourceContent", { requestId })
      .then(({ bufferedData }) => text(bufferedData));
    replies.push(streamed.catch(() => ""));
  });
  inspect.on("Network.dataReceived", ({ data }) => replies.push(Promise.resolve(text(data))));
  await board.open(`/runs/${id}/steps/plan`);
  await expect(page.getByRole("group", { name: "Tool calls" })).toBeVisible();
  const all = (await Promise.all(replies)).join();
  expect(all).toContain("Delete old readings");
  expect(all).not.toContain("only-in-the-shell");
});

test("a step gets no link, and cannot use one that it is given", async ({ daemon, page }) => {
  const link = await daemon.link();
  const { reason } = await daemon.run("knock", link, "done", "--arg", `afctl=${daemon.program("afctl")}`);
  expect(reason).toMatch(/"ok": ?false.*step.*status 403$/s);
  expect((await page.goto(link))?.status()).toBe(200);
});

test("markup in every field stays text", async ({ board, page }) => {
  const expectInert = async () => {
    await expect(
      page.locator("#root, [role=dialog]").locator("script, img:not([src^='/assets/']), a[href^=javascript]"),
    ).toHaveCount(0);
    expect(await page.evaluate(() => "ran" in window)).toBe(false);
  };
  const tag = "<script>window.ran=1</script>";
  await board.open();
  await board.button("New run").click();
  await page.getByLabel("Workflow").selectOption("markup");
  await expect(page.getByRole("dialog")).toContainText(tag);
  await page.getByLabel("Request").fill(MARKUP);
  await board.button("Queue").click();

  await expect(board.region("Question").locator(".markdown")).toContainText(tag);
  await expect(board.cards("needs_you")).toContainText(tag);
  await expectInert();
  await page.getByLabel("Your answer").fill(MARKUP);
  await board.button("Answer").click();
  await board.button(MARKUP).click();
  await expect(board.state).toHaveText("Review");

  for (const step of ["speak", "print", "ask"]) {
    await board.step(step).click();
    const detail = board.region(`Step ${step}`);
    await expect(detail).toContainText(tag);
    if (step === "speak") await detail.getByRole("group", { name: "Tool calls" }).getByRole("button").click();
    const closed = detail.locator("details:not([open]) > summary");
    while (await closed.count()) await closed.first().click();
    if (step === "speak") await expect(detail.getByRole("group", { name: "The exact prompt" })).toContainText(MARKUP);
    await expectInert();
  }

  await page.getByRole("tab", { name: "Review" }).click();
  await expect(board.region("<img src=x onerror=window.ran=1>.html").locator(".diff-code")).toHaveText(MARKUP);
  await board.button("Comment on line 1").click();
  await page.getByLabel("Comment", { exact: true }).fill(MARKUP);
  await board.button("Add comment").click();
  await board.button("Reject").click();
  await page.getByLabel("Reason").fill(`No: ${MARKUP}`);
  await expectInert();
  await board.button("Reject run").click();
  await expect(board.main).toContainText(`No: ${MARKUP}`);
  await page.getByLabel("Search runs").fill(tag);
  await expect(board.cards("finished")).toHaveCount(1);
  await expectInert();
});
