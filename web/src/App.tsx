import clsx from "clsx";
import { useEffect, useState } from "react";
import { Route, Switch, useLocation } from "wouter";
import { NO_FILTER, useRuns } from "./api/useRuns";
import { Home } from "./Home";
import { later } from "./lib/later";
import { waitingCount } from "./lib/states";
import { useKeys } from "./lib/useKeys";
import { QueueDialog } from "./queue/QueueDialog";
import { Rail } from "./rail/Rail";
import { RunPage } from "./run/RunPage";
import { Shortcuts } from "./Shortcuts";
import { Boundary } from "./ui/Boundary";
import { Problem } from "./ui/Notice";

const CostPage = later(() => import("./cost/CostPage"));

export function App() {
  const [filter, setFilter] = useState(NO_FILTER);
  const { runs, error, loadMore } = useRuns(filter);
  const [dialog, setDialog] = useState<"queue" | "keys">();
  const [location] = useLocation();
  const queue = () => setDialog("queue");
  const help = () => setDialog("keys");
  const close = () => setDialog(undefined);
  useKeys({ n: queue, "Shift+?": help });

  const waiting = runs ? waitingCount(runs.counts) : 0;
  useEffect(() => {
    document.title = waiting ? `(${waiting}) agentflows` : "agentflows";
  }, [waiting]);

  const empty = runs !== undefined && !Object.values(runs.counts).some(Boolean);
  const railOnPhone = location === "/" && !empty;
  return (
    <div className="flex h-dvh flex-col">
      {error !== undefined && (
        <div className="border-b p-2">
          <Problem error={error} />
        </div>
      )}
      <div className="flex min-h-0 flex-1">
        <div className={clsx("w-full shrink-0 md:w-80 xl:w-88 md:border-r", !railOnPhone && "max-md:hidden")}>
          <Rail runs={runs} filter={filter} onFilter={setFilter} onMore={loadMore} onQueue={queue} onHelp={help} />
        </div>
        <main className={clsx("flex min-w-0 flex-1 flex-col", railOnPhone && "max-md:hidden")}>
          <Switch>
            <Route<{ id: string; view?: string; step?: string }> path="/runs/:id/:view?/:step?">
              {({ id, view, step }) => (
                <Boundary key={id}>
                  <RunPage name={id} view={view} step={step} />
                </Boundary>
              )}
            </Route>
            <Route path="/cost">
              <Boundary>
                <CostPage />
              </Boundary>
            </Route>
            <Route>{runs && <Home empty={empty} waiting={waiting} onQueue={queue} />}</Route>
          </Switch>
        </main>
      </div>
      {dialog === "queue" && <QueueDialog onClose={close} />}
      {dialog === "keys" && <Shortcuts onClose={close} />}
    </div>
  );
}
