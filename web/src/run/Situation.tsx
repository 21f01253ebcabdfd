import type { Run } from "../api/client";
import { clock } from "../lib/format";
import { lookOf } from "../lib/states";
import { Notice } from "../ui/Notice";
import { QuestionBox } from "./QuestionBox";

/** Where the run stands: its question, or else its verdict or what it waits for; and its warnings. */
export function Situation({ run }: { run: Run }) {
  const until = run.resumesMs === undefined ? "" : `\nIt goes on by itself at ${clock(run.resumesMs)}.`;
  return (
    <div className="flex flex-col gap-2 empty:hidden">
      {run.question ? (
        <QuestionBox key={`${run.question.step} ${run.question.text}`} run={run.id} question={run.question} />
      ) : (
        run.reason && <Notice {...lookOf(run.state)}>{run.reason + until}</Notice>
      )}
      {run.warnings.map((warning) => (
        <Notice key={warning}>{warning}</Notice>
      ))}
    </div>
  );
}
