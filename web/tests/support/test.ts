import AxeBuilder from "@axe-core/playwright";
import { expect, test as base, type Page } from "@playwright/test";
import { Daemon } from "./daemon";

/** The board as a person meets it. */
export class Board {
  constructor(
    readonly page: Page,
    private readonly daemon: Daemon,
  ) {}

  async open(path = "/") {
    await this.page.goto(`${await this.daemon.link()}#${path}`);
  }

  /** Moves within the open page. */
  async go(path: string) {
    await this.page.evaluate((hash) => (location.hash = hash), path);
  }

  get main() {
    return this.page.getByRole("main");
  }

  get state() {
    return this.main.locator("header").getByRole("status");
  }

  cards(lane?: string) {
    return this.page.locator(lane ? `[data-lane=${lane}]` : "[data-lane]");
  }

  step(id: string) {
    return this.page.locator(`[data-step="${id}"]`);
  }

  button(name: string) {
    return this.page.getByRole("button", { name, exact: true });
  }

  region(name: string) {
    return this.page.getByRole("region", { name, exact: true });
  }

  /** Axe finds nothing serious, in either theme. */
  async expectAccessible() {
    for (const colorScheme of ["dark", "light"] as const) {
      await this.page.emulateMedia({ colorScheme });
      const { violations } = await new AxeBuilder({ page: this.page })
        .setLegacyMode()
        .options({ preload: false })
        .analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(
        serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`)),
      ).toEqual([]);
    }
  }
}

export const test = base.extend<{ daemon: Daemon; board: Board }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  daemon: async ({}, use, info) => {
    const daemon = new Daemon();
    try {
      await daemon.start();
      await use(daemon);
    } finally {
      if (info.status !== "passed") await info.attach("afd.stderr", { path: daemon.log });
      await daemon.remove();
    }
  },
  // Every test also shows that the page throws nothing, keeps to its policy and asks no other server.
  board: async ({ page, daemon }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()));
    await use(new Board(page, daemon));
    expect(faults).toEqual([]);
  },
});

export { expect };
