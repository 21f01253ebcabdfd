import clsx from "clsx";
import { ChevronRight } from "lucide-react";
import type { Step } from "../api/client";
import { duration, plural, spend } from "../lib/format";
import { useNow } from "../lib/useNow";
import { Badge } from "../ui/Badge";
import { StateIcon } from "../ui/StateIcon";

interface Props {
  step: Step;
  status: string;
  open: boolean;
  onToggle: (step: string) => void;
}

export function StepRow({ step, status, open, onToggle }: Props) {
  const now = useNow(status === "running" && 1000);
  const end = status === "running" ? now : step.endedMs;
  const { attempts } = step;
  return (
    <button
      type="button"
      aria-expanded={open}
      data-step={step.id}
      onClick={() => onToggle(step.id)}
      className={clsx("flex w-full items-start gap-2 border-t px-3 py-2 text-left hover:bg-panel", open && "bg-panel")}
    >
      <StateIcon state={status} className="mt-[3px]" />
      <span className="flex min-w-0 flex-1 items-center gap-x-2 gap-y-0.5 @max-2xl:flex-wrap">
        <span
          className={clsx(
            "max-w-full shrink-0 truncate font-medium @2xl:max-w-1/3 @2xl:min-w-20",
            step.invalidated && "line-through",
          )}
        >
          {step.id}
        </span>
        <span
          className={clsx("min-w-0 text-soft @max-2xl:order-last @max-2xl:w-full", open ? "wrap-anywhere" : "truncate")}
        >
          {step.why}
        </span>
        {step.activity && <code className="min-w-0 flex-1 truncate text-code text-busy">{step.activity}</code>}
        {Boolean(step.exitCode) && <Badge tone="bad">Exit {step.exitCode}</Badge>}
        {attempts.some(({ violations }) => violations.length > 0) && <Badge tone="bad">Rolled back</Badge>}
        {attempts.at(-1)?.checks.some(({ verdict }) => verdict === "verified_nothing") && (
          <Badge tone="warn">Verified nothing</Badge>
        )}
        {attempts.length > 1 && <Badge>{plural(attempts.length, "attempt")}</Badge>}
        {step.cached && <Badge>Cached</Badge>}
        {step.reused && <Badge>Reused</Badge>}
        {step.invalidated && <Badge>Set aside</Badge>}
      </span>
      <span className="flex shrink-0 gap-2 text-right text-xs leading-5 text-soft tabular-nums">
        <span className="@max-3xl:hidden">{spend(step.usage)}</span>
        <span className="w-22 truncate @max-2xl:hidden">{step.owner}</span>
        <span className="w-13">
          {step.startedMs !== undefined && end !== undefined && status !== "skipped" && duration(end - step.startedMs)}
        </span>
      </span>
      <ChevronRight className={clsx("mt-[3px] text-soft", open && "rotate-90")} />
    </button>
  );
}
