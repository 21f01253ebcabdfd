import clsx from "clsx";
import { ChevronDown } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { useLocation, useRoute } from "wouter";
import type { Runs } from "../api/useRuns";
import { runPath } from "../lib/paths";
import { useKeys } from "../lib/useKeys";
import { useNow } from "../lib/useNow";
import { useSet } from "../lib/useSet";
import { VirtualList } from "../ui/VirtualList";
import { compare, rowsOf, type Place, type Row } from "./rows";
import { RunCard } from "./RunCard";

const keyOf = (row: Row) => row.key;
const heightOf = (row: Row) => (row.kind === "run" ? 72 : 32);

export function Lanes({ runs, onMore }: { runs: Runs; onMore: (lane: string, before: string) => void }) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [folded, fold] = useSet();
  const rows = useMemo(() => rowsOf(runs, folded), [runs, folded]);
  const now = useNow(30_000);
  const [, navigate] = useLocation();
  const selected = useRoute("/runs/:id/*?")[1]?.id;
  const reveal = useMemo(() => (selected ? { key: selected, align: "auto" as const } : undefined), [selected]);

  // After an answer or an acceptance the run changes lanes, and J should go on from where it was.
  const place = useRef<Place>(undefined);
  useEffect(() => {
    if (place.current?.id !== selected) place.current = runs.byId.get(selected ?? "");
  });
  const move = (direction: 1 | -1) => {
    const from = place.current;
    const cards = rows.flatMap((row) => (row.kind === "run" && row.key !== selected ? row.run : []));
    const ahead = cards.filter((run) => !from || direction * compare(run, from) > 0);
    const target = ahead.at(direction > 0 || !from ? 0 : -1);
    if (target) navigate(runPath(target.id));
  };
  useKeys({ j: () => move(1), k: () => move(-1) });

  return (
    <div ref={setScroller} className="min-h-0 flex-1 overflow-y-auto px-1.5 pb-2">
      {rows.length === 0 && <p className="p-6 text-center text-soft">No run matches.</p>}
      <VirtualList items={rows} scroller={scroller} keyOf={keyOf} heightOf={heightOf} reveal={reveal}>
        {(row) => {
          if (row.kind === "run") return <RunCard run={row.run} selected={row.key === selected} now={now} />;
          if (row.kind === "more") return <More lane={row.lane} before={row.before} onMore={onMore} />;
          const open = !folded.has(row.lane);
          return (
            <button
              type="button"
              aria-expanded={open}
              onClick={() => fold(row.lane, open)}
              className="group flex h-8 w-full items-center gap-2 rounded-md px-2 pt-1.5 text-xs font-medium text-soft"
            >
              <span className={clsx(row.count !== "0" && "text-ink")}>{row.label}</span>
              <span className="tabular-nums">{row.count}</span>
              <ChevronDown className={clsx("ml-auto", open ? "opacity-0 group-hover:opacity-100" : "-rotate-90")} />
            </button>
          );
        }}
      </VirtualList>
    </div>
  );
}

/** Loads a lane's next page when it comes near the view. */
function More({
  lane,
  before,
  onMore,
}: {
  lane: string;
  before: string;
  onMore: (lane: string, before: string) => void;
}) {
  useEffect(() => onMore(lane, before), [lane, before, onMore]);
  return <p className="h-8 px-2 py-2 text-xs text-soft">Loading…</p>;
}
