import type { Usage } from "../api/client";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** `needs_you` as "Needs you". */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  const pair = (big: number, bigUnit: string, small: number, smallUnit: string) =>
    `${Math.floor(ms / big)}${bigUnit} ${Math.floor((ms % big) / small)}${smallUnit}`;
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))}ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)}s`;
  if (ms < MINUTE) return `${Math.floor(ms / 1000)}s`;
  if (ms < HOUR) return pair(MINUTE, "m", 1000, "s");
  return ms < DAY ? pair(HOUR, "h", MINUTE, "m") : pair(DAY, "d", HOUR, "h");
}

/** An age in one unit. */
export function age(ms: number): string {
  if (ms < MINUTE) return "now";
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)}m`;
  return ms < DAY ? `${Math.floor(ms / HOUR)}h` : `${Math.floor(ms / DAY)}d`;
}

/** The time of day, with the date unless that is today's. */
export function clock(ms: number): string {
  const time = new Date(ms);
  const date = time.toDateString() === new Date().toDateString() ? {} : ({ month: "short", day: "numeric" } as const);
  return time.toLocaleString(undefined, { ...date, hour: "numeric", minute: "2-digit" });
}

export function dollars(usd: number): string {
  return usd > 0 && usd < 0.005 ? "<$0.01" : usd.toLocaleString("en", { style: "currency", currency: "USD" });
}

export function compact(count: bigint | number): string {
  return count.toLocaleString("en", { notation: "compact" });
}

/** The price where it is known, or else the tokens. Unknown never reads as zero. */
export function spend(usage: Usage | undefined, partial = false): string | undefined {
  if (!usage) return undefined;
  if (usage.costUsd !== undefined) return `${partial ? "≥ " : ""}${dollars(usage.costUsd)}`;
  const total = usage.input + usage.output + usage.cacheRead + usage.cacheWrite;
  return total > 0n ? `${compact(total)} tokens` : undefined;
}

/** The random end of a run's id, which is enough to name it. */
export function shortId(id: string): string {
  return id.slice(id.lastIndexOf("-") + 1);
}
