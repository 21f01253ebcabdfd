import clsx from "clsx";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { api, type Step } from "../api/client";
import { useFile } from "../api/queries";
import type { LiveRun } from "../api/useRun";
import { seriesColour } from "../lib/colours";
import { clock, spend } from "../lib/format";
import { stepPath } from "../lib/paths";
import { useTail } from "../lib/useTail";
import { Situation } from "../run/Situation";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Facts } from "../ui/Facts";
import { Form, type Fields } from "../ui/Form";
import { Notice, Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";

/** The line that a member ends its turn with. */
const STANCE = /^(.*)\n[*_` ]*stance:[*_` ]*(agree|open)[*_`.\s]*$/is;

/** A team's turns, with what a person interjected between them. */
export default function Conversation({ live: { run, steps } }: { live: LiveRun }) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  useTail(scroller, !run.atRest);
  const turns = steps.filter((step) => step.kind === "agent" && !step.invalidated);
  const members = [...new Set(turns.map(({ owner }) => owner))];
  // An interjection reaches the record of a turn only when that turn ends.
  const heard = steps.flatMap((step) => step.heard);
  const [sent, setSent] = useState<{ text: string; after: number }[]>([]);
  const unheard = sent.filter(({ text, after }) => !heard.includes(text, after));
  const say = async (field: Fields) => {
    const text = field("text").trim();
    await api.say({ run: run.id, text });
    setSent([...sent, { text, after: heard.length }]);
  };

  return (
    <div className="flex h-full flex-col">
      <div
        ref={setScroller}
        role="log"
        aria-label="Conversation"
        tabIndex={0}
        className="min-h-0 flex-1 overflow-y-auto"
      >
        <div className="mx-auto flex max-w-3xl flex-col gap-5 p-4 md:p-6">
          <Message who="You" facts={clock(run.createdMs)}>
            <FileProse run={run.id} path="input.txt" />
          </Message>
          {turns.flatMap((step) => [
            <Turn key={step.id} run={run.id} step={step} colour={seriesColour(members.indexOf(step.owner))} />,
            ...step.heard.map((text, index) => (
              <Message key={`${step.id} ${index}`} who="You">
                <Prose text={text} />
              </Message>
            )),
          ])}
          {unheard.map(({ text }, index) => (
            <Message key={index} who="You" facts="heard after this turn">
              <Prose text={text} />
            </Message>
          ))}
          <Situation run={run} />
        </div>
      </div>
      {!run.atRest && (
        <div className="mx-auto w-full max-w-3xl px-4 pb-4 md:px-6">
          <Form action="Interject" submit={say}>
            <textarea
              name="text"
              aria-label="Say something to the team"
              placeholder="Say something to the team"
              rows={2}
              required
              className="field"
            />
          </Form>
        </div>
      )}
    </div>
  );
}

function Turn({ run, step, colour }: { run: string; step: Step; colour: string }) {
  const facts = (
    <Link href={stepPath(run, step.id)} className="hover:underline">
      {[step.why, spend(step.usage)].filter(Boolean).join(" · ")}
    </Link>
  );
  return (
    <Message who={step.owner} colour={colour} facts={facts}>
      {step.status === "passed" && <FileProse run={run} path={step.artifact} />}
      {step.status === "running" && <p className="truncate text-soft">{step.activity || "Thinking…"}</p>}
      {step.status === "failed" && <Notice tone="bad">{step.failure}</Notice>}
    </Message>
  );
}

function FileProse({ run, path }: { run: string; path: string }) {
  const { text, error, more } = useFile(run, path);
  const [, said = text, stance] = STANCE.exec(text ?? "") ?? [];
  return (
    <>
      <Problem error={error} />
      <Prose text={said ?? ""} />
      {stance && (
        <p className="mt-1.5">
          {stance.toLowerCase() === "agree" ? <Badge tone="good">Agrees</Badge> : <Badge>Still open</Badge>}
        </p>
      )}
      {more && <Button onClick={more}>Show more</Button>}
    </>
  );
}

function Message({
  who,
  colour,
  facts,
  children,
}: {
  who: string;
  colour?: string;
  facts?: ReactNode;
  children: ReactNode;
}) {
  return (
    <article aria-label={who} className="flex gap-3">
      <span
        aria-hidden
        className={clsx(
          "grid size-7 shrink-0 place-items-center rounded-full bg-current/10 text-xs font-semibold uppercase",
          colour,
        )}
      >
        {who.charAt(0)}
      </span>
      <div className="min-w-0 flex-1">
        <div className="mb-0.5 flex items-baseline gap-2">
          <span className="shrink-0 font-semibold">{who}</span>
          <Facts className="truncate">{facts}</Facts>
        </div>
        {children}
      </div>
    </article>
  );
}
