import type { Attempt, Gap, Step } from "../api/client";

/** A lane has about this many places. Attempts that share one are drawn as one segment. */
const PLACES = 300;
const CROWDED = 200;
const MOST_ROWS = 8;
/** Every answer is followed by a moment in the queue, which is not worth a mark. */
const BRIEF_MS = 1000;
/** The widest that all the waits together are drawn, beside work of width 1. */
const WAITS_WIDTH = 0.4;

/** `left` and `right` are fractions of the axis. */
export interface Segment {
  step: Step;
  attempt: number;
  outcome: string;
  fromMs: number;
  toMs: number;
  left: number;
  right: number;
  row: number;
  /** How many attempts it stands for. */
  count: number;
}

export interface Lane {
  owner: string;
  rows: number;
  segments: Segment[];
}

export interface Wait {
  gap: Gap;
  ms: number;
  left: number;
  right: number;
}

/** Time against width, with long waits drawn short so that a night's wait does not hide ten minutes of work. */
function axisOf(startMs: number, endMs: number, gaps: Gap[]) {
  const spans = gaps.map(({ fromMs, toMs = endMs }) => ({ fromMs, ms: Math.max(0, toMs - fromMs) }));
  const workMs = Math.max(BRIEF_MS, endMs - startMs - spans.reduce((sum, { ms }) => sum + ms, 0));
  const longest = (workMs * WAITS_WIDTH) / Math.max(2, spans.length);
  const drawn = (at: number) =>
    spans.reduce(
      (x, { fromMs, ms }) => (ms > longest ? x - Math.min(Math.max(at - fromMs, 0), ms) * (1 - longest / ms) : x),
      at - startMs,
    );
  const width = drawn(endMs) || 1;
  const place = (at: number) => Math.min(1, Math.max(0, drawn(at) / width));
  const elapsedAt = (fraction: number) => {
    let [low, high] = [startMs, endMs];
    while (high - low > 0.5) {
      const middle = (low + high) / 2;
      if (place(middle) < fraction) low = middle;
      else high = middle;
    }
    return Math.round(low - startMs);
  };
  return { place, elapsedAt };
}

/** Puts attempts that overlap in time on rows of their own, and joins those too small to tell apart. */
function pack(owner: string, attempts: Segment[]): Lane {
  const segments: Segment[] = [];
  const lasts: Segment[] = [];
  for (const segment of attempts.sort((a, b) => a.fromMs - b.fromMs)) {
    const free = lasts.findIndex((last) => last.toMs <= segment.fromMs);
    const row = free >= 0 ? free : Math.min(lasts.length, MOST_ROWS - 1);
    const last = lasts[row];
    if (last && attempts.length > CROWDED && segment.left - last.left < 1 / PLACES) {
      // Trouble stays visible, and is what a click opens.
      if (last.outcome === "accepted") Object.assign(last, { step: segment.step, outcome: segment.outcome });
      last.toMs = Math.max(last.toMs, segment.toMs);
      last.right = Math.max(last.right, segment.right);
      last.count += 1;
    } else {
      segment.row = row;
      lasts[row] = segment;
      segments.push(segment);
    }
  }
  return { owner, rows: lasts.length, segments };
}

type Span = Pick<Attempt, "number" | "outcome" | "startedMs" | "endedMs">;

/** A step's attempts, and the time that a person took to answer any of them, each with its owner. */
function spansOf(step: Step): [string, Span][] {
  const { attempts, owner, status, startedMs, endedMs } = step;
  if (startedMs === undefined || step.reused || (status === "skipped" && !step.invalidated)) return [];
  if (attempts.length === 0) {
    const outcome = { passed: "accepted", failed: "rejected" }[status] ?? status;
    return [[owner, { number: 1, outcome, startedMs, endedMs }]];
  }
  return attempts.flatMap((attempt, index): [string, Span][] => {
    if (attempt.outcome !== "question" || attempt.endedMs === undefined) return [[owner, attempt]];
    const next = attempts[index + 1];
    const answer = {
      number: attempt.number,
      outcome: next ? "answered" : "waiting",
      startedMs: attempt.endedMs,
      endedMs: next?.startedMs,
    };
    return [
      [owner, attempt],
      ["person", answer],
    ];
  });
}

/** `nowMs` ends whatever is still going on. */
export function layOut(steps: Step[], allGaps: Gap[], nowMs: number) {
  const byOwner = new Map<string, Segment[]>();
  let [startMs, endMs] = [Infinity, 0];
  for (const step of steps) {
    for (const [owner, { number, outcome, startedMs, endedMs }] of spansOf(step)) {
      const toMs = endedMs ?? step.endedMs ?? Math.max(nowMs, startedMs);
      const lane = byOwner.get(owner) ?? [];
      byOwner.set(owner, lane);
      lane.push({ step, attempt: number, outcome, fromMs: startedMs, toMs, left: 0, right: 0, row: 0, count: 1 });
      startMs = Math.min(startMs, startedMs);
      endMs = Math.max(endMs, toMs);
    }
  }
  if (byOwner.size === 0) return undefined;

  const gaps = allGaps.filter(
    ({ cause, fromMs, toMs = nowMs }) => fromMs >= startMs && (cause !== "queued" || toMs - fromMs > BRIEF_MS),
  );
  for (const { fromMs, toMs } of gaps) endMs = Math.max(endMs, toMs ?? Math.max(nowMs, fromMs));
  const { place, elapsedAt } = axisOf(startMs, endMs, gaps);
  const lanes = [...byOwner].map(([owner, attempts]) => {
    for (const attempt of attempts) {
      attempt.left = place(attempt.fromMs);
      attempt.right = place(attempt.toMs);
    }
    return pack(owner, attempts);
  });
  const waits = gaps.map((gap): Wait => {
    const toMs = gap.toMs ?? endMs;
    return { gap, ms: toMs - gap.fromMs, left: place(gap.fromMs), right: place(toMs) };
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => ({ at, ms: elapsedAt(at) }));
  return { lanes, waits, ticks };
}
