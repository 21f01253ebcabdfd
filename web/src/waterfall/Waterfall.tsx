import clsx from "clsx";
import { useMemo } from "react";
import type { LiveRun } from "../api/useRun";
import { seriesColour } from "../lib/colours";
import { duration, plural, words } from "../lib/format";
import { useNow } from "../lib/useNow";
import { layOut, type Segment, type Wait } from "./layout";

const ROW_PX = 26;
const OWN_COLOURS = new Map([
  ["code", "text-soft"],
  ["person", "text-warn"],
]);
const CAUSES: Record<string, string> = { question: "Answer", quota: "Rate limit", children: "Child runs" };

const percent = (fraction: number) => `${100 * fraction}%`;

/** Every attempt on a time axis, in a lane for each owner. */
export function Waterfall({ live: { run, steps, gaps }, onOpen }: { live: LiveRun; onOpen: (step: string) => void }) {
  const ticking = useNow(run.endedMs === undefined && (run.atRest ? 10_000 : 500));
  const now = run.endedMs ?? Math.max(ticking, run.updatedMs);
  const layout = useMemo(() => layOut(steps, gaps, now), [steps, gaps, now]);
  if (!layout) return null;
  const { lanes, waits, ticks } = layout;
  const agents = lanes.map(({ owner }) => owner).filter((owner) => !OWN_COLOURS.has(owner));

  return (
    <section aria-label="Waterfall" className="rounded-lg border py-2 pr-4 pl-3">
      <div className="relative">
        <div className="absolute inset-y-0 right-0 left-20 @xl:left-26">
          {ticks.map(({ at, ms }) => (
            <div key={at} className="absolute top-5 bottom-0 border-l border-line/70" style={{ left: percent(at) }}>
              <span
                className={clsx(
                  "absolute -top-5 text-[11px] whitespace-nowrap text-soft tabular-nums",
                  at === 1 ? "right-0" : at > 0 && "-translate-x-1/2",
                  at % 0.5 > 0 && "@max-xl:hidden",
                )}
              >
                {at ? duration(ms) : "0"}
              </span>
            </div>
          ))}
          {waits.map((wait) => (
            <WaitBand key={`${wait.gap.fromMs} ${wait.gap.cause}`} wait={wait} />
          ))}
        </div>
        <div className={clsx("pointer-events-none pt-6", waits.length > 0 && "pb-5")}>
          {lanes.map(({ owner, rows, segments }) => (
            <div key={owner} role="group" aria-label={owner} className="flex">
              <span className="w-20 shrink-0 truncate pr-2 text-xs leading-5.5 text-soft @xl:w-26">{owner}</span>
              <div
                className={clsx("relative flex-1", OWN_COLOURS.get(owner) ?? seriesColour(agents.indexOf(owner)))}
                style={{ height: rows * ROW_PX }}
              >
                {segments.map((segment, index) => (
                  <Bar key={index} segment={segment} onOpen={onOpen} />
                ))}
              </div>
            </div>
          ))}
        </div>
      </div>
    </section>
  );
}

function WaitBand({ wait: { gap, ms, left, right } }: { wait: Wait }) {
  const label = `${CAUSES[gap.cause] ?? words(gap.cause)} · ${duration(ms)}`;
  return (
    <div
      role="img"
      aria-label={`Wait: ${label}`}
      title={`${label}\n${gap.text}`}
      className="hatched absolute top-5 bottom-0 flex items-end justify-center overflow-hidden rounded-sm text-soft"
      style={{ left: percent(left), width: percent(right - left) }}
    >
      <span className="w-full truncate bg-hover text-center text-[11px] leading-4.5">{label}</span>
    </div>
  );
}

function Bar({ segment, onOpen }: { segment: Segment; onOpen: (step: string) => void }) {
  const { step, attempt, outcome, count, left, right } = segment;
  const what = count > 1 ? `${step.id} and ${plural(count - 1, "more attempt")}` : `${step.id}, attempt ${attempt}`;
  const label = `${what}: ${words(outcome).toLowerCase()}, ${duration(segment.toMs - segment.fromMs)}`;
  const red = outcome === "rejected" || (outcome === "accepted" && Boolean(step.exitCode));
  return (
    <button
      type="button"
      aria-label={label}
      title={`${label}\n${step.why}`}
      // The list below reaches every step by keyboard.
      tabIndex={-1}
      onClick={() => onOpen(step.id)}
      className={clsx(
        "pointer-events-auto absolute h-5.5 min-w-1.5 overflow-hidden rounded border border-current/50 text-left indent-1.5 text-[11px] font-medium whitespace-nowrap hover:z-10 hover:border-current",
        "bg-[color-mix(in_srgb,currentColor_13%,var(--color-page))]",
        red && "text-bad",
        outcome === "rejected" && "hatched line-through",
        !["accepted", "rejected", "answered"].includes(outcome) && "border-dashed",
        step.invalidated && "grayscale",
      )}
      style={{ left: percent(left), width: `calc(${percent(right - left)} - 1px)`, top: segment.row * ROW_PX }}
    >
      {right - left > 0.04 && step.id}
    </button>
  );
}
