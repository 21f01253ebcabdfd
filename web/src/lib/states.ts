import {
  Ban,
  Circle,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleMinus,
  CirclePause,
  CircleX,
  GitPullRequest,
  Hourglass,
  LoaderCircle,
  MessageCircleQuestion,
  Unplug,
  type LucideIcon,
} from "lucide-react";
import type { Run } from "../api/client";

export const TONES = {
  good: "text-good",
  bad: "text-bad",
  warn: "text-warn",
  busy: "text-busy",
  accent: "text-accent",
  soft: "text-soft",
};
export type Tone = keyof typeof TONES;

export const LANES = [
  { id: "needs_you", label: "Needs you" },
  { id: "review", label: "Review" },
  { id: "running", label: "Running" },
  { id: "stalled", label: "Stalled" },
  { id: "queued", label: "Queued" },
  { id: "finished", label: "Finished" },
];

interface Look {
  icon: LucideIcon;
  tone: Tone;
}

export const RUN_STATES: Record<string, Look> = {
  needs_you: { icon: MessageCircleQuestion, tone: "warn" },
  review: { icon: GitPullRequest, tone: "accent" },
  running: { icon: LoaderCircle, tone: "busy" },
  rate_limited: { icon: Hourglass, tone: "busy" },
  stalled: { icon: CirclePause, tone: "warn" },
  interrupted: { icon: Unplug, tone: "warn" },
  queued: { icon: CircleDashed, tone: "soft" },
  done: { icon: CircleCheck, tone: "good" },
  accepted: { icon: CircleCheck, tone: "good" },
  rejected: { icon: CircleMinus, tone: "soft" },
  failed: { icon: CircleX, tone: "bad" },
  killed: { icon: Ban, tone: "soft" },
  damaged: { icon: CircleAlert, tone: "bad" },
};

const LOOKS: Record<string, Look> = {
  ...RUN_STATES,
  pending: { icon: Circle, tone: "soft" },
  passed: { icon: CircleCheck, tone: "good" },
  skipped: { icon: CircleMinus, tone: "soft" },
  waiting: { icon: CircleDot, tone: "warn" },
  verified_nothing: { icon: CircleDashed, tone: "warn" },
};

/** How the state of a run, a step or a check is drawn. */
export function lookOf(state: string): Look {
  return LOOKS[state] ?? { icon: Circle, tone: "soft" };
}

/** Only a script reads feedback. */
export function takesFeedback(run: Run): boolean {
  return run.state === "review" && run.kind === "script";
}

/** The runs that wait for a person to answer or review them. */
export function waitingCount(counts: Record<string, number>): number {
  return (counts.needs_you ?? 0) + (counts.review ?? 0);
}
