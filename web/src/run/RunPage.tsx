import * as Tabs from "@radix-ui/react-tabs";
import { useState } from "react";
import { useLocation } from "wouter";
import type { Run } from "../api/client";
import { useRun, type LiveRun } from "../api/useRun";
import { words } from "../lib/format";
import { later } from "../lib/later";
import { runPath } from "../lib/paths";
import { useKeys } from "../lib/useKeys";
import { useComments } from "../review/comments";
import { StepsView } from "../steps/StepsView";
import { BackLink } from "../ui/BackLink";
import { Boundary } from "../ui/Boundary";
import { Problem } from "../ui/Notice";
import { Actions } from "./Actions";
import { Header } from "./Header";

const ReviewView = later(() => import("../review/ReviewView"));
const GraphView = later(() => import("../graph/GraphView"));
const Conversation = later(() => import("../team/Conversation"));

interface Place {
  view?: string;
  step?: string;
}

export function RunPage({ name, ...place }: Place & { name: string }) {
  const { live, error } = useRun(name);
  if (live) return <Loaded live={live} {...place} />;
  return error ? (
    <div className="flex flex-col gap-2 p-4">
      <BackLink />
      <Problem error={error} />
    </div>
  ) : null;
}

function viewsOf(run: Run): string[] {
  if (run.kind === "team") return ["conversation", "steps"];
  return ["steps", ...(run.base === undefined ? [] : ["review"]), ...(run.kind === "graph" ? ["graph"] : [])];
}

function Loaded({ live, view, step }: Place & { live: LiveRun }) {
  const { run } = live;
  const [, navigate] = useLocation();
  const comments = useComments(run.id);
  const views = viewsOf(run);
  // Chosen once, so that the view does not change under someone who is watching.
  const [first] = useState(run.state === "review" ? "review" : undefined);
  const current = [view, first, ...views].find((name) => name && views.includes(name));
  const show = (name?: string) => name && navigate(runPath(run.id, name));
  useKeys({ 1: () => show(views[0]), 2: () => show(views[1]), 3: () => show(views[2]) });

  return (
    <Tabs.Root value={current} onValueChange={show} className="flex min-h-0 flex-1 flex-col">
      <div className="border-b px-4 pt-3 md:px-6">
        <Header run={run}>
          <Actions live={live} comments={comments} />
        </Header>
        <Tabs.List aria-label="Views of this run" className="mt-1.5 -mb-px flex gap-5">
          {views.map((name) => (
            <Tabs.Trigger
              key={name}
              value={name}
              className="border-b-2 border-transparent py-2 font-medium text-soft hover:text-ink aria-selected:border-accent aria-selected:text-ink"
            >
              {words(name)}
            </Tabs.Trigger>
          ))}
        </Tabs.List>
      </div>
      {views.map((name) => (
        <Tabs.Content key={name} value={name} tabIndex={-1} className="@container min-h-0 flex-1 outline-none">
          <Boundary>
            {name === "steps" && <StepsView live={live} selected={step && decodeURIComponent(step)} />}
            {name === "review" && <ReviewView run={run} comments={comments} />}
            {name === "graph" && <GraphView live={live} />}
            {name === "conversation" && <Conversation live={live} />}
          </Boundary>
        </Tabs.Content>
      ))}
    </Tabs.Root>
  );
}
