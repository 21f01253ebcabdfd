import { execFile, execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import {
  closeSync,
  openSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect } from "@playwright/test";

const FIXTURES = resolve(import.meta.dirname, "../fixtures");
const BIN = resolve(process.env.AF_BIN_DIR ?? join(import.meta.dirname, "../../../target/debug"));

export interface Receipt {
  id: string;
  state: string;
  reason: string;
  dir: string;
  worktree: string;
  steps: { id: string; status: string }[];
}

/** A real afd with a home, a repository and an environment of its own. */
export class Daemon {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "af-board-")));
  readonly state = join(this.root, "af");
  readonly home = join(this.root, "home");
  readonly repo = join(this.root, "health-app");
  readonly log = join(this.root, "afd.stderr");
  readonly env: Record<string, string> = { PATH: process.env.PATH ?? "", HOME: this.home, AF_HOME: this.state };
  private child?: ChildProcess;

  constructor() {
    mkdirSync(this.home);
    writeFileSync(join(this.home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    cpSync(join(FIXTURES, "workflows"), join(this.state, "workflows"), { recursive: true });
    cpSync(join(FIXTURES, "repo"), this.repo, { recursive: true });
    this.git("init", "-q", "-b", "main");
    this.git("add", ".");
    this.git("commit", "-qm", "Start");
    this.listenOn(0);
  }

  /** Takes effect at the next start. */
  listenOn(port: number) {
    const config = readFileSync(join(FIXTURES, "config.yaml"), "utf8")
      .replaceAll("$AGENTS", join(FIXTURES, "agents"))
      .replace("$REPO", this.repo)
      .replace("$PORT", String(port));
    writeFileSync(join(this.state, "config.yaml"), config);
  }

  async start() {
    const log = openSync(this.log, "a");
    const child = spawn(this.program("afd"), { env: this.env, cwd: this.home, stdio: ["ignore", "ignore", log] });
    this.child = child;
    closeSync(log);
    await once(child, "spawn");
    // Before this, afctl would start a daemon of its own.
    await expect(() => {
      expect(readFileSync(join(this.state, "afd.lock"), "utf8").trim()).toBe(String(child.pid));
    }).toPass({ intervals: [20], timeout: 30_000 });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM") {
    if (this.child?.kill(signal)) await once(this.child, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.root, { recursive: true, force: true });
  }

  program(name: string): string {
    return join(BIN, name);
  }

  git(...args: string[]): string {
    return execFileSync("git", args, { cwd: this.repo, env: this.env, encoding: "utf8" });
  }

  /** What `afctl --json` prints, whatever its exit status. */
  async afctl<T = Receipt>(...args: string[]): Promise<T> {
    const options = { env: this.env, cwd: this.repo, maxBuffer: Infinity };
    const { stdout } = await promisify(execFile)(this.program("afctl"), ["--json", ...args], options).catch(
      (ended) => ended,
    );
    const reply = JSON.parse(stdout);
    if (reply.error) throw new Error(`afctl ${args[0]}: ${reply.error}`);
    return reply;
  }

  /** Starts a run and waits until it is in `state`. */
  async run(workflow: string, input: string, state: string, ...more: string[]): Promise<Receipt> {
    const { id } = await this.afctl("run", workflow, "--input", input, "--detach", ...more);
    return this.reach(id, state);
  }

  async reach(id: string, state: string): Promise<Receipt> {
    let receipt!: Receipt;
    await expect(async () => {
      receipt = await this.afctl("status", id);
      expect(receipt.state, receipt.reason).toBe(state);
    }).toPass({ intervals: [100], timeout: 45_000 });
    return receipt;
  }

  async link(): Promise<string> {
    return (await this.afctl<{ url: string }>("board")).url;
  }

  /** Lets the steps that wait for this gate go on. */
  openGate(name: string) {
    writeFileSync(join(this.home, name), "");
  }
}
