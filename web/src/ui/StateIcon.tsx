import clsx from "clsx";
import { words } from "../lib/format";
import { lookOf, TONES } from "../lib/states";

export function StateIcon({ state, className }: { state: string; className?: string }) {
  const { icon: Icon, tone } = lookOf(state);
  const spin = state === "running" && "motion-safe:animate-[spin_2s_linear_infinite]";
  return <Icon role="img" aria-label={words(state)} className={clsx(TONES[tone], spin, className)} />;
}
