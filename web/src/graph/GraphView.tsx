import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import type { LiveRun } from "../api/useRun";
import { stepPath } from "../lib/paths";
import { statusOf } from "../lib/steps";
import { Problem } from "../ui/Notice";
import { Diagram } from "./Diagram";

/** A graph workflow's dependencies, with each step's status. */
export default function GraphView({ live: { run, steps } }: { live: LiveRun }) {
  const { data, error } = useQuery({
    queryKey: ["graph", run.id, steps.length],
    queryFn: () => api.graph({ source: { case: "run", value: run.id } }),
  });
  const statuses = new Map(steps.map((step) => [step.id, statusOf(step, run)]));
  return (
    <div className="h-full overflow-auto bg-[radial-gradient(var(--color-line)_1px,transparent_1px)] bg-size-[16px_16px] p-4">
      <Problem error={error} />
      {data && (
        <Diagram graph={data} statusOf={(id) => statuses.get(id) ?? "pending"} linkOf={(id) => stepPath(run.id, id)} />
      )}
    </div>
  );
}
