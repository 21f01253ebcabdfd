import type { Run } from "../api/client";
import { Notice } from "../ui/Notice";
import { QuestionBox } from "./QuestionBox";
import { Reason } from "./Reason";

/** Where the run stands: its question, or else its verdict or what it waits for; and its warnings. */
export function Situation({ run }: { run: Run }) {
  return (
    <div className="flex flex-col gap-2 empty:hidden">
      {run.question ? (
        <QuestionBox key={`${run.question.step} ${run.question.text}`} run={run.id} question={run.question} />
      ) : (
        <Reason run={run} />
      )}
      {run.warnings.map((warning) => (
        <Notice key={warning}>{warning}</Notice>
      ))}
    </div>
  );
}
