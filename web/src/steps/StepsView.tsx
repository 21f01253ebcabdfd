import { useMemo, useState } from "react";
import { useLocation } from "wouter";
import type { Round, Step } from "../api/client";
import type { LiveRun } from "../api/useRun";
import { runPath, stepPath } from "../lib/paths";
import { statusOf } from "../lib/steps";
import { Situation } from "../run/Situation";
import { Disclosure } from "../ui/Disclosure";
import { Prose } from "../ui/Prose";
import { VirtualList, type Reveal } from "../ui/VirtualList";
import { Waterfall } from "../waterfall/Waterfall";
import { FileText } from "./FileText";
import { StepDetail } from "./StepDetail";
import { StepRow } from "./StepRow";

const keyOf = (step: Step) => step.id;
const heightOf = () => 37;

/** The waterfall above the list of steps. The step in the address is the open one. */
export function StepsView({ live, selected }: { live: LiveRun; selected?: string }) {
  const { run, steps, rounds } = live;
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [, navigate] = useLocation();
  // A row that was clicked is in view already, and should stay under the pointer.
  const [clicked, setClicked] = useState<string>();
  const target = selected === clicked ? undefined : selected;
  const reveal = useMemo((): Reveal | undefined => (target ? { key: target, align: "start" } : undefined), [target]);
  const openers = useMemo(
    () => new Map(rounds.slice(1).map((round) => [steps.find((step) => step.round === round.number)?.id, round])),
    [rounds, steps],
  );
  const unopened = openers.get(undefined);

  const toggle = (step: string) => {
    setClicked(step);
    navigate(step === selected ? runPath(run.id, "steps") : stepPath(run.id, step), { replace: true });
  };
  const open = (step: string) => {
    setClicked(undefined);
    navigate(stepPath(run.id, step));
  };

  return (
    <div ref={setScroller} className="h-full overflow-y-auto">
      <div className="mx-auto flex max-w-6xl flex-col gap-3 p-4 md:px-6">
        <Situation run={run} />
        <Waterfall live={live} onOpen={open} />
        <Disclosure label="The request">
          <FileText run={run.id} path="input.txt" name="The request" />
        </Disclosure>
        <section aria-label="Steps" className={steps.length > 0 ? "overflow-clip rounded-lg border" : "hidden"}>
          <div className="-mt-px">
            <VirtualList items={steps} scroller={scroller} keyOf={keyOf} heightOf={heightOf} reveal={reveal}>
              {(step) => (
                <>
                  <RoundHeading round={openers.get(step.id)} />
                  <StepRow step={step} status={statusOf(step, run)} open={step.id === selected} onToggle={toggle} />
                  {step.id === selected && <StepDetail run={run} step={step} />}
                </>
              )}
            </VirtualList>
          </div>
          <RoundHeading round={unopened} />
        </section>
      </div>
    </div>
  );
}

function RoundHeading({ round }: { round?: Round }) {
  if (!round) return null;
  return (
    <div className="border-t bg-accent/5 px-3 py-2">
      <h2 className="text-xs font-medium text-accent">Round {round.number}</h2>
      {round.feedback && <Prose text={round.feedback} />}
    </div>
  );
}
