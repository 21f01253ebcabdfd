import type { Run } from "../api/client";
import type { Runs } from "../api/useRuns";
import { LANES } from "../lib/states";

export type Row = { key: string; lane: string } & (
  { kind: "lane"; label: string; count: string } | { kind: "run"; run: Run } | { kind: "more"; before: string }
);

/** A place in the rail. It stays put when the run that held it moves to another lane. */
export type Place = Pick<Run, "id" | "lane" | "createdMs">;

/** Lane by lane, newest first. */
export function compare(a: Place, b: Place): number {
  const rank = ({ lane }: Place) => LANES.findIndex(({ id }) => id === lane);
  return rank(a) - rank(b) || b.createdMs - a.createdMs || Number(a.id < b.id) - Number(a.id > b.id);
}

export function rowsOf({ byId, counts, next, filter }: Runs, folded: ReadonlySet<string>): Row[] {
  const filtered = Object.values(filter).some(Boolean);
  const all = [...byId.values()];
  return LANES.flatMap(({ id: lane, label }): Row[] => {
    const runs = all.filter((run) => run.lane === lane).sort(compare);
    const before = next[lane];
    if (filtered && runs.length === 0 && !before) return [];
    const count = filtered ? `${runs.length}${before ? "+" : ""}` : (counts[lane] ?? 0).toLocaleString("en");
    const rows: Row[] = [{ kind: "lane", key: lane, lane, label, count }];
    if (folded.has(lane)) return rows;
    for (const run of runs) rows.push({ kind: "run", key: run.id, lane, run });
    if (before) rows.push({ kind: "more", key: `${lane} before ${before}`, lane, before });
    return rows;
  });
}
