import type { Run, Step } from "../api/client";
import { plural, words } from "../lib/format";
import { RunLink } from "../run/Header";
import { Disclosure } from "../ui/Disclosure";
import { Few } from "../ui/Few";
import { Notice, Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { Section } from "../ui/Section";
import { AttemptCard } from "./AttemptCard";
import { FileText } from "./FileText";
import { useActivity } from "./useActivity";

export function StepDetail({ run, step }: { run: Run; step: Step }) {
  const { attempts, notes, error } = useActivity(run, step);
  const over = step.status !== "running" && step.status !== "pending";
  const said = step.attempts.at(-1)?.failure;
  return (
    <section
      aria-label={`Step ${step.id}`}
      className="flex flex-col gap-3 bg-panel px-3 pt-1 pb-3 @2xl:pr-8.5 @2xl:pl-8.5"
    >
      <Problem error={error} />
      {step.status === "pending" && (
        <p className="text-soft">Not started.{step.needs.length > 0 && ` It needs ${step.needs.join(", ")}.`}</p>
      )}
      {over && step.failure && step.failure !== said && (
        <Notice tone={step.status === "skipped" ? "soft" : "bad"}>{step.failure}</Notice>
      )}
      {step.kind === "command" && step.detail && (
        <pre className="font-mono text-code wrap-anywhere whitespace-pre-wrap">$ {step.detail}</pre>
      )}
      {step.kind === "question" && <Prose text={step.detail} />}
      {step.summary && <Prose text={step.summary} />}
      {step.answer !== undefined && (
        <Section title="Your answer">
          <Prose text={step.answer} />
        </Section>
      )}
      {step.child && (
        <p>
          Child run <RunLink id={step.child} /> of {step.detail}
        </p>
      )}
      {step.kind === "commit" && step.status === "passed" && (
        <p>{step.commit ? `Committed ${step.commit.slice(0, 10)}.` : "There was nothing to commit."}</p>
      )}
      {step.attempts.map((attempt) => (
        <AttemptCard
          key={attempt.number}
          run={run.id}
          step={step}
          attempt={attempt}
          activity={attempts.get(attempt.number)}
        />
      ))}
      <div className="flex flex-col gap-0.5 empty:hidden">
        {step.handoffJson !== undefined && (
          <Disclosure label="Handoff, as accepted">
            <pre className="code-box max-h-none bg-page">{JSON.stringify(JSON.parse(step.handoffJson), null, 2)}</pre>
          </Disclosure>
        )}
        {step.changes.length > 0 && (
          <Disclosure label={`${plural(step.changes.length, "file")} changed`}>
            <Few items={step.changes}>
              {({ kind, path }) => (
                <span className="flex gap-2 pl-5 text-xs">
                  <span className="w-16 shrink-0 text-soft">{words(kind)}</span>
                  <code className="text-code leading-4 wrap-anywhere">{path}</code>
                </span>
              )}
            </Few>
          </Disclosure>
        )}
        {step.endedMs !== undefined && step.status !== "skipped" && ["agent", "command"].includes(step.kind) && (
          <Disclosure label={step.kind === "agent" ? "The whole reply" : "All of stdout"}>
            <FileText run={run.id} path={step.artifact} name="The step's output" version={step.endedMs} />
          </Disclosure>
        )}
        {notes.length > 0 && (
          <Disclosure label={plural(notes.length, "note")}>
            <Few items={notes}>{(note) => <p className="pl-5 text-xs wrap-anywhere text-soft">{note}</p>}</Few>
          </Disclosure>
        )}
      </div>
    </section>
  );
}
