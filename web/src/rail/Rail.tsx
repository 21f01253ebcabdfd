import { ChartColumn, Keyboard, Plus } from "lucide-react";
import { Link, useLocation } from "wouter";
import type { Filter, Runs } from "../api/useRuns";
import logo from "../logo.svg";
import { Button } from "../ui/Button";
import { DaemonNotices } from "./DaemonNotices";
import { Filters } from "./Filters";
import { Lanes } from "./Lanes";
import { ThemeButton } from "./ThemeButton";

interface Props {
  runs?: Runs;
  filter: Filter;
  onFilter: (filter: Filter) => void;
  onMore: (lane: string, before: string) => void;
  onQueue: () => void;
  onHelp: () => void;
}

export function Rail({ runs, filter, onFilter, onMore, onQueue, onHelp }: Props) {
  const [, navigate] = useLocation();
  return (
    <nav aria-label="Runs" className="flex h-full flex-col bg-panel">
      <div className="flex h-12 shrink-0 items-center gap-0.5 px-3">
        <Link href="/" className="mr-auto flex items-center gap-2 rounded font-semibold tracking-tight">
          <img src={logo} alt="" className="size-5" />
          agentflows
        </Link>
        <Button look="quiet" icon={ChartColumn} title="Cost" onClick={() => navigate("/cost")} />
        <ThemeButton />
        <Button look="quiet" icon={Keyboard} title="Keyboard shortcuts" className="max-md:hidden" onClick={onHelp} />
        <Button icon={Plus} className="ml-1" onClick={onQueue}>
          New run
        </Button>
      </div>
      <Filters filter={filter} onChange={onFilter} />
      {runs && <Lanes runs={runs} onMore={onMore} />}
      <DaemonNotices />
    </nav>
  );
}
