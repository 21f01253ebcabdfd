import clsx from "clsx";
import { memo } from "react";
import { Link } from "wouter";
import type { Run } from "../api/client";
import { age, clock, spend, words } from "../lib/format";
import { runPath } from "../lib/paths";
import { lookOf, TONES } from "../lib/states";
import { Facts } from "../ui/Facts";
import { StateIcon } from "../ui/StateIcon";

/** What the lane does not say already. */
function noteOf(run: Run): string | undefined {
  if (run.resumesMs !== undefined) {
    return `${run.state === "rate_limited" ? "Rate limit resets" : "Starts"} ${clock(run.resumesMs)}`;
  }
  if (run.state === "needs_you") return words(run.waitsFor);
  if (run.state === "queued") return run.reason;
  return run.state === run.lane ? undefined : words(run.state);
}

/** A run at work leads with what it is doing. Any other leads with its request: their last steps are all alike. */
function linesOf(run: Run): [string, string] {
  if (run.why && (run.lane === "running" || run.lane === "stalled")) return [run.why, run.title];
  const outcome = run.state === "queued" ? run.why : (run.question?.text ?? run.reason);
  return [run.title || run.workflow, outcome.split("\n", 1)[0] ?? ""];
}

export const RunCard = memo(function RunCard({ run, selected, now }: { run: Run; selected: boolean; now: number }) {
  const note = noteOf(run);
  const [lead, detail] = linesOf(run);
  return (
    <Link
      href={runPath(run.id)}
      aria-current={selected ? "page" : undefined}
      data-lane={run.lane}
      className={clsx(
        "grid grid-cols-[auto_minmax(0,1fr)_auto] gap-x-2 rounded-lg border px-2 py-1.5",
        selected ? "bg-raised shadow-xs" : "border-transparent hover:bg-hover",
      )}
    >
      <StateIcon state={run.state} className="row-span-3 mt-[3px]" />
      <span title={lead} className="truncate font-medium">
        {lead}
      </span>
      <span className="text-xs leading-5 text-soft tabular-nums">{age(now - run.updatedMs)}</span>
      {detail && <span className="col-span-2 truncate text-soft">{detail}</span>}
      <Facts className="col-span-2 mt-0.5 truncate">
        {note && <span className={TONES[lookOf(run.state).tone]}>{note}</span>}
        {run.workspace}
        {run.workflow}
        {spend(run.usage, run.costPartial)}
      </Facts>
    </Link>
  );
});
