import { useMutation } from "@tanstack/react-query";
import { Check, GitFork, MessageSquare, Play, Square, X } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import type { LiveRun } from "../api/useRun";
import { takesFeedback } from "../lib/states";
import { useKeys } from "../lib/useKeys";
import type { Comments } from "../review/comments";
import { Button } from "../ui/Button";
import { Modal } from "../ui/Modal";
import { Problem } from "../ui/Notice";
import { ForkDialog, KillDialog, RejectDialog, ResumeDialog, ReviseDialog } from "./dialogs";

const RESUMABLE = ["failed", "killed", "interrupted", "needs_you", "rate_limited"];

/** The decisions that the run's state allows. */
export function Actions({ live: { run, steps }, comments }: { live: LiveRun; comments: Comments }) {
  const [dialog, setDialog] = useState<"kill" | "resume" | "fork" | "reject" | "revise">();
  const accepting = useMutation({ mutationFn: () => api.accept({ run: run.id }) });
  const inReview = run.state === "review";
  const accept = () => accepting.mutate();
  const revise = takesFeedback(run) ? () => setDialog("revise") : undefined;
  const reject = () => setDialog("reject");
  useKeys(inReview ? { "Shift+A": accept, r: revise, x: reject } : {});

  const shared = { run, onClose: () => setDialog(undefined) };
  const drafts = comments.all.length;
  return (
    <>
      {run.atRest && steps.length > 0 && (
        <Button look="quiet" icon={GitFork} onClick={() => setDialog("fork")}>
          Fork
        </Button>
      )}
      {!inReview && run.lane !== "finished" && (
        <Button icon={Square} onClick={() => setDialog("kill")}>
          Kill
        </Button>
      )}
      {RESUMABLE.includes(run.state) && !run.question && (
        <Button look={run.atRest ? "primary" : "plain"} icon={Play} onClick={() => setDialog("resume")}>
          Resume
        </Button>
      )}
      {inReview && (
        <>
          <Button icon={X} onClick={reject}>
            Reject
          </Button>
          {revise && (
            <Button look={drafts ? "primary" : "plain"} icon={MessageSquare} onClick={revise}>
              {drafts ? `Revise (${drafts})` : "Revise"}
            </Button>
          )}
          <Button look={drafts ? "plain" : "primary"} icon={Check} disabled={accepting.isPending} onClick={accept}>
            Accept
          </Button>
        </>
      )}
      {dialog === "kill" && <KillDialog {...shared} />}
      {dialog === "resume" && <ResumeDialog {...shared} />}
      {dialog === "fork" && <ForkDialog {...shared} steps={steps} />}
      {dialog === "reject" && <RejectDialog {...shared} />}
      {dialog === "revise" && <ReviseDialog {...shared} comments={comments} />}
      {accepting.isError && (
        <Modal title="Not accepted" description="The run is as it was." onClose={accepting.reset}>
          <Problem error={accepting.error} />
        </Modal>
      )}
    </>
  );
}
