import type { Run, Step } from "../api/client";

/** A step's status, telling apart one that is unfinished because its run is parked. */
export function statusOf(step: Step, run: Run): string {
  return step.status === "running" && (run.atRest || run.waitsFor) ? "waiting" : step.status;
}
