import type { Run } from "../api/client";
import { clock } from "../lib/format";
import { lookOf } from "../lib/states";
import { Notice } from "../ui/Notice";

/** The run's verdict, its failure, or what it waits for. */
export function Reason({ run }: { run: Run }) {
  const reason = run.reason || (run.state === "stalled" ? "The agent is alive, but has been silent for a while." : "");
  if (!reason) return null;
  const until = run.resumesMs === undefined ? "" : `\nIt goes on by itself at ${clock(run.resumesMs)}.`;
  return (
    <Notice {...lookOf(run.state === "review" ? "passed" : run.state)} sentence>
      {reason + until}
    </Notice>
  );
}
