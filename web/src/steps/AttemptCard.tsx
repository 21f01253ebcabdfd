import { Undo2 } from "lucide-react";
import type { Attempt, Step } from "../api/client";
import { duration, plural, shortId, spend, words } from "../lib/format";
import type { Tone } from "../lib/states";
import { Badge } from "../ui/Badge";
import { Command } from "../ui/Command";
import { Disclosure } from "../ui/Disclosure";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { Notice } from "../ui/Notice";
import { CheckReport } from "./CheckReport";
import { Deeds } from "./Deeds";
import { FileText } from "./FileText";
import { Terminal } from "./Terminal";
import type { Activity } from "./useActivity";

const OUTCOME_TONES: Record<string, Tone> = { accepted: "good", rejected: "bad", running: "busy" };
const SANDBOXES: Record<string, string> = { off: "no sandbox", unavailable: "sandbox unavailable" };

interface Props {
  run: string;
  step: Step;
  attempt: Attempt;
  activity?: Activity;
}

export function AttemptCard({ run, step, attempt, activity }: Props) {
  const { number, outcome, cause, violations, prompt, stream, endedMs } = attempt;
  const tone = OUTCOME_TONES[outcome] ?? "warn";
  const last = step.attempts.at(-1) === attempt;
  // A red test suite is an accepted attempt, but nothing to show in green.
  const exit = last && outcome === "accepted" && step.kind === "command" ? step.exitCode : undefined;
  const onlyViolations = last && step.failureKind === "boundary" && violations.length > 0;
  return (
    <section aria-label={`Attempt ${number}`} className="flex flex-col gap-2 rounded-lg border bg-page p-3">
      <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
        <h2 className="font-medium">Attempt {number}</h2>
        <Badge tone={exit ? "bad" : tone}>{exit === undefined ? words(outcome) : `Exit ${exit}`}</Badge>
        <Facts>
          {cause === "correction" ? `corrects attempt ${number - 1}` : cause !== "first" && cause}
          {endedMs !== undefined && duration(endedMs - attempt.startedMs)}
          {attempt.model}
          {spend(attempt.usage)}
          {SANDBOXES[attempt.protection] ?? attempt.protection}
        </Facts>
      </div>
      {attempt.failure && !onlyViolations && <Notice tone={tone}>{attempt.failure}</Notice>}
      {violations.length > 0 && (
        <Notice tone="bad" icon={Undo2}>
          <p className="mb-1 font-medium">Saved and rolled back</p>
          <Few items={violations}>
            {({ path, kind, why }) => (
              <>
                <code className="text-code">{path}</code> <span className="text-soft">{`${kind} · ${why}`}</span>
              </>
            )}
          </Few>
          <div className="mt-2 max-w-xs">
            <Command name="the command that puts it back" text={`afctl restore ${shortId(run)}`} />
          </div>
        </Notice>
      )}
      {attempt.checks.map((check, index) => (
        <CheckReport key={index} check={check} />
      ))}
      {activity?.output && <Terminal name="Output" text={activity.output} follow />}
      <div className="flex flex-col gap-0.5 empty:hidden">
        {activity && activity.deeds.length > 0 && (
          <Disclosure
            label={attempt.toolCalls ? plural(attempt.toolCalls, "tool call") : "What the agent said"}
            initiallyOpen={last && (attempt.toolCalls > 0 || outcome === "running")}
          >
            <Deeds deeds={activity.deeds} follow={outcome === "running"} />
          </Disclosure>
        )}
        {prompt && (
          <Disclosure label="The exact prompt">
            <FileText run={run} path={prompt} name="The exact prompt" />
          </Disclosure>
        )}
        {stream && (
          <Disclosure label="The raw stream">
            <FileText run={run} path={stream} name="The raw stream" version={endedMs} />
          </Disclosure>
        )}
      </div>
    </section>
  );
}
