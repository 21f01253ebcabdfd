import clsx from "clsx";
import { TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { explain } from "../api/client";
import { TONES, type Tone } from "../lib/states";

interface Props {
  tone?: Tone;
  icon?: LucideIcon;
  role?: "alert" | "status";
  /** Start with a capital, which the daemon's phrases lack. */
  sentence?: boolean;
  children: ReactNode;
}

export function Notice({ tone = "warn", icon: Icon = TriangleAlert, role, sentence, children }: Props) {
  return (
    <div
      role={role}
      className={clsx("flex gap-2 rounded-md border border-current/20 bg-current/6 px-3 py-2", TONES[tone])}
    >
      <Icon className="mt-[3px]" />
      <div
        className={clsx(
          "min-w-0 flex-1 wrap-anywhere whitespace-pre-wrap text-ink",
          sentence && "first-letter:uppercase",
        )}
      >
        {typeof children === "string" ? withCode(children) : children}
      </div>
    </div>
  );
}

/** The daemon's messages put what a person may type between backticks. */
function withCode(text: string): ReactNode {
  return text.split(/`([^`\n]+)`/).map((part, index) =>
    index % 2 ? (
      <code key={index} className="rounded bg-ink/7 px-1 py-px text-code">
        {part}
      </code>
    ) : (
      part
    ),
  );
}

/** Why a call failed, if it did. */
export function Problem({ error }: { error: unknown }) {
  return error ? (
    <Notice tone="bad" role="alert">
      {explain(error)}
    </Notice>
  ) : null;
}
