import { useEffect, useRef, useState } from "react";
import { api, type Gap, type Round, type Run, type Step } from "./client";
import { follow, useInView } from "./follow";

export interface LiveRun {
  run: Run;
  steps: Step[];
  gaps: Gap[];
  rounds: Round[];
}

/** A run with its steps, kept current. Mount it anew for another run. */
export function useRun(name: string): { live?: LiveRun; error?: unknown } {
  const [state, setState] = useState<{ live?: LiveRun; error?: unknown }>({});
  const seen = useRef({ id: name, cursor: 0n, byId: new Map<string, Step>(), steps: [] as Step[] });
  const inView = useInView();

  useEffect(() => {
    if (!inView) return;
    const known = seen.current;
    return follow(
      async (signal) => {
        for await (const update of api.watch({ run: known.id, after: known.cursor }, { signal })) {
          const { run, gaps, rounds } = update;
          if (!run) continue;
          // `name` may be `last`, which must not come to mean another run after a reconnection.
          known.id = run.id;
          known.cursor = update.cursor;
          if (update.steps.length > 0) {
            for (const step of update.steps) known.byId.set(step.id, step);
            known.steps = [...known.byId.values()].sort((a, b) => a.position - b.position);
          }
          setState({ live: { run, steps: known.steps, gaps, rounds } });
        }
      },
      (error) => setState(({ live }) => ({ live, error })),
    );
  }, [inView]);

  return state;
}
