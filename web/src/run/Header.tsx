import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Run } from "../api/client";
import { clock, dollars, shortId, spend, words } from "../lib/format";
import { runPath } from "../lib/paths";
import { lookOf } from "../lib/states";
import { BackLink } from "../ui/BackLink";
import { Badge } from "../ui/Badge";
import { Facts } from "../ui/Facts";
import { StateIcon } from "../ui/StateIcon";

export function RunLink({ id }: { id: string }) {
  return (
    <Link href={runPath(id)} className="link">
      {shortId(id)}
    </Link>
  );
}

export function Header({ run, children }: { run: Run; children: ReactNode }) {
  const cost = spend(run.usage, run.costPartial);
  const cap = run.budget?.usd;
  return (
    <header className="grid items-start gap-x-4 gap-y-1.5 lg:grid-cols-[minmax(0,1fr)_auto]">
      <div className="flex min-w-0 items-start gap-1">
        <BackLink />
        <h1 title={run.title} className="line-clamp-2 py-0.5 text-base font-semibold tracking-tight wrap-anywhere">
          {run.title || run.workflow}
        </h1>
      </div>
      <div className="flex flex-wrap gap-1.5 empty:hidden max-lg:order-last">{children}</div>
      <div className="col-span-full flex min-w-0 items-start gap-2">
        <span role="status" className="flex">
          <Badge tone={lookOf(run.state).tone}>
            <span aria-hidden>
              <StateIcon state={run.state} className="size-3" />
            </span>
            {words(run.state)}
          </Badge>
        </span>
        <Facts className="leading-5 wrap-anywhere">
          {run.workflow}
          {run.workspace}
          {run.round > 1 && `round ${run.round}`}
          {clock(run.startedMs ?? run.createdMs)}
          {cost && (cap === undefined ? cost : `${cost} of ${dollars(cap)}`)}
          {run.parent && (
            <span>
              child of <RunLink id={run.parent} />
            </span>
          )}
          {run.forkedFrom && (
            <span>
              fork of <RunLink id={run.forkedFrom} />
            </span>
          )}
          <span className="select-all">{run.id}</span>
        </Facts>
      </div>
    </header>
  );
}
