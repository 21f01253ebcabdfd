import type { ReactNode } from "react";
import { Link } from "wouter";
import type { ReviewReply, Run, Step } from "../api/client";
import { plural } from "../lib/format";
import { stepPath } from "../lib/paths";
import { RunLink } from "../run/Header";
import { Reason } from "../run/Reason";
import { CheckReport } from "../steps/CheckReport";
import { Badge } from "../ui/Badge";
import { Command } from "../ui/Command";
import { Few } from "../ui/Few";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { Section } from "../ui/Section";
import { StateIcon } from "../ui/StateIcon";

const NAMED_OVERLAPS = 3;

export function Evidence({ run, review }: { run: Run; review: ReviewReply }) {
  const steps = review.steps.filter((step) => !step.invalidated);
  // Newest first: the last run of the tests is the one that counts.
  const commands = steps.filter((step) => step.kind === "command" && step.exitCode !== undefined).reverse();
  const checked = steps.filter((step) => step.attempts.at(-1)?.checks.length).reverse();
  const handoffs = steps.filter((step) => step.kind === "agent" && step.summary);
  const stale = new Set(review.staleSteps);
  const heading = (step: Step, before?: ReactNode, after?: string) => (
    <div className="flex items-center gap-1.5">
      {before}
      <Link href={stepPath(run.id, step.id)} className="truncate font-medium hover:underline">
        {step.id}
      </Link>
      <span className="min-w-0 flex-1 truncate text-xs text-soft">{after}</span>
      {stale.has(step.id) && (
        <Badge tone="warn" title="The tree has changed since this step judged it">
          Stale
        </Badge>
      )}
    </div>
  );

  return (
    <>
      <div className="flex flex-col gap-2 empty:hidden">
        <Reason run={run} />
        {review.staleAcceptance && <Notice>The tree has changed since it was accepted.</Notice>}
        {review.overlaps.length > 0 && (
          <Notice>
            <Few items={review.overlaps}>
              {({ run: other, paths }) => (
                <>
                  Run <RunLink id={other} />, also in review, changes {paths.slice(0, NAMED_OVERLAPS).join(", ")}
                  {paths.length > NAMED_OVERLAPS && ` and ${plural(paths.length - NAMED_OVERLAPS, "more file")}`}
                </>
              )}
            </Few>
          </Notice>
        )}
        {review.warnings.map((warning) => (
          <Notice key={warning}>{warning}</Notice>
        ))}
      </div>
      <Section title="Tests and commands">
        {commands.length === 0 && <p className="text-warn">No command tested this change.</p>}
        <Few items={commands}>
          {(step) =>
            heading(
              step,
              <StateIcon state={step.exitCode === 0 ? step.status : "failed"} />,
              step.exitCode === 0 ? step.detail : `exit ${step.exitCode} · ${step.detail}`,
            )
          }
        </Few>
      </Section>
      {checked.length > 0 && (
        <Section title="Checks">
          <Few items={checked}>
            {(step) => (
              <>
                {heading(step)}
                {step.attempts.at(-1)?.checks.map((check, index) => (
                  <CheckReport key={index} check={check} />
                ))}
              </>
            )}
          </Few>
        </Section>
      )}
      {handoffs.length > 0 && (
        <Section title="Handoffs">
          <Few items={handoffs}>
            {(step) => (
              <div className="mb-1">
                {heading(step, undefined, step.owner)}
                <Prose text={step.summary} />
              </div>
            )}
          </Few>
        </Section>
      )}
      {review.mergeCommand !== undefined && (
        <Section title={review.baseBranch ? `To merge into ${review.baseBranch}` : "To merge"}>
          <Command name="the merge command" text={review.mergeCommand} />
          <Few items={review.commits}>
            {({ sha, subject }) => (
              <p title={subject} className="truncate text-xs text-soft">
                <code className="text-code">{sha.slice(0, 7)}</code> {subject}
              </p>
            )}
          </Few>
        </Section>
      )}
    </>
  );
}
