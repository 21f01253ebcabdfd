import { useQueryClient } from "@tanstack/react-query";
import { useCallback, useEffect, useState } from "react";
import { LANES } from "../lib/states";
import { api, type Run, type RunList } from "./client";
import { follow, useInView } from "./follow";

const PAGE = 50;
const HIDDEN_POLL_MS = 15_000;

export interface Filter {
  search: string;
  workspace: string;
  workflow: string;
  state: string;
}

export const NO_FILTER: Filter = { search: "", workspace: "", workflow: "", state: "" };

export interface Runs {
  /** What the runs were listed with. */
  filter: Filter;
  byId: Map<string, Run>;
  /** Every lane's size, whatever the filter. */
  counts: Record<string, number>;
  /** For each lane with more to load, the id that its last page ended with. */
  next: Record<string, string | undefined>;
}

function list({ state, ...filter }: Filter, lane: string, before?: string, signal?: AbortSignal) {
  return api.listRuns({ ...filter, states: state ? [state] : [], lanes: [lane], before, limit: PAGE }, { signal });
}

/** The daemon filters lists, but streams every change. */
function matches(run: Run, { search, workspace, workflow, state }: Filter): boolean {
  const texts = [run.id, run.workflow, run.workspace, run.title, run.why];
  return (
    (!workspace || run.workspace === workspace) &&
    (!workflow || run.workflow === workflow) &&
    (!state || run.state === state) &&
    texts.some((text) => text.toLowerCase().includes(search.toLowerCase()))
  );
}

function withPage(runs: Runs, lane: string, page: RunList): Runs {
  // What the stream has delivered is at least as new as a page.
  const byId = new Map([...page.runs.map((run) => [run.id, run] as const), ...runs.byId]);
  return { ...runs, byId, counts: page.lanes, next: { ...runs.next, [lane]: page.more ? page.runs.at(-1)?.id : "" } };
}

function withChanges(runs: Runs, changes: RunList): Runs {
  const byId = new Map(runs.byId);
  for (const id of changes.removed) byId.delete(id);
  for (const run of changes.runs) {
    if (matches(run, runs.filter)) byId.set(run.id, run);
    else byId.delete(run.id);
  }
  return { ...runs, byId, counts: changes.lanes };
}

/** The first page of each lane, kept current. */
export function useRuns(filter: Filter) {
  const [runs, setRuns] = useState<Runs>();
  const [error, setError] = useState<unknown>();
  const inView = useInView();
  const queries = useQueryClient();

  useEffect(() => {
    if (inView) return;
    const count = () =>
      api.listRuns({ limit: 1 }).then(({ lanes }) => setRuns((old) => old && { ...old, counts: lanes }), setError);
    const timer = setInterval(() => void count(), HIDDEN_POLL_MS);
    return () => clearInterval(timer);
  }, [inView]);

  useEffect(
    () =>
      follow(async (signal) => {
        const pages = await Promise.all(
          LANES.map(async ({ id }) => ({ lane: id, page: await list(filter, id, "", signal) })),
        );
        const empty: Runs = { filter, byId: new Map(), counts: {}, next: {} };
        setRuns(pages.reduce((all, { lane, page }) => withPage(all, lane, page), empty));
        setError(undefined);
        void queries.refetchQueries({ type: "active", predicate: (query) => query.state.status === "error" });
        if (!inView) return new Promise(() => undefined);

        const cursor = pages.map(({ page }) => page.cursor).reduce((a, b) => (a < b ? a : b));
        for await (const changes of api.watchRuns({ cursor }, { signal })) {
          setRuns((old) => old && withChanges(old, changes));
        }
      }, setError),
    [filter, inView, queries],
  );

  const loadMore = useCallback(
    (lane: string, before: string) => {
      const add = (page: RunList) => setRuns((old) => (old?.filter === filter ? withPage(old, lane, page) : old));
      list(filter, lane, before).then(add, setError);
    },
    [filter],
  );

  return { runs, error, loadMore };
}
