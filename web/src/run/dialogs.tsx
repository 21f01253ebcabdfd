import type { ComponentProps } from "react";
import { useLocation } from "wouter";
import { api, type Run, type Step } from "../api/client";
import { runPath } from "../lib/paths";
import { feedbackOf, placeOf, type Comments } from "../review/comments";
import { Field, Form, type Fields } from "../ui/Form";
import { Modal } from "../ui/Modal";

interface Props {
  run: Run;
  onClose: () => void;
}

/** A form in a dialog that closes once the daemon has recorded the decision. */
function Decision({
  title,
  description,
  onClose,
  submit,
  ...form
}: Omit<ComponentProps<typeof Modal>, "children"> & ComponentProps<typeof Form>) {
  const send = async (field: Fields) => {
    await submit(field);
    onClose();
  };
  return (
    <Modal title={title} description={description} onClose={onClose}>
      <Form submit={send} onCancel={onClose} {...form} />
    </Modal>
  );
}

export function KillDialog({ run, onClose }: Props) {
  return (
    <Decision
      title="Kill this run?"
      description="Its processes stop now. The work so far is kept, and you can resume it."
      action="Kill run"
      look="danger"
      submit={() => api.kill({ run: run.id })}
      onClose={onClose}
    />
  );
}

export function RejectDialog({ run, onClose }: Props) {
  return (
    <Decision
      title="Reject this change"
      description="The reason goes into the record. The branch and the worktree stay."
      action="Reject run"
      look="danger"
      submit={(field) => api.reject({ run: run.id, text: field("reason") })}
      onClose={onClose}
    >
      <Field label="Reason">{(id) => <textarea id={id} name="reason" rows={3} required className="field" />}</Field>
    </Decision>
  );
}

export function ReviseDialog({ run, comments, onClose }: Props & { comments: Comments }) {
  const [, navigate] = useLocation();
  const submit = async (field: Fields) => {
    await api.revise({ run: run.id, feedback: feedbackOf(field("feedback"), comments.all) });
    comments.clear();
    navigate(runPath(run.id, "steps"));
  };
  return (
    <Decision
      title="Ask for a revision"
      description="A new round starts on the same branch, with your feedback."
      action="Send revision"
      submit={submit}
      onClose={onClose}
    >
      <Field label="Feedback">
        {(id) => <textarea id={id} name="feedback" rows={4} required={comments.all.length === 0} className="field" />}
      </Field>
      {comments.all.map((comment) => (
        <div key={`${comment.path} ${comment.key}`} className="rounded-md border bg-panel px-3 py-2 wrap-anywhere">
          <p className="font-mono text-code text-soft">{placeOf(comment)}</p>
          <p className="whitespace-pre-wrap">{comment.text}</p>
        </div>
      ))}
    </Decision>
  );
}

export function ResumeDialog({ run, onClose }: Props) {
  const submit = (field: Fields) => {
    const amount = (name: string, scale = 1) => (field(name) ? BigInt(field(name)) * BigInt(scale) : undefined);
    const budget = {
      usd: field("usd") ? Number(field("usd")) : undefined,
      tokens: amount("tokens"),
      seconds: amount("minutes", 60),
    };
    return api.resume({
      run: run.id,
      forceDrift: field("drift") === "force",
      frozen: field("drift") === "frozen",
      budget: Object.values(budget).some(Boolean) ? budget : undefined,
    });
  };
  const limit = (name: string, label: string, step: number) => (
    <Field label={label}>
      {(id) => <input id={id} name={name} type="number" min={step} step={step} className="field" />}
    </Field>
  );
  return (
    <Decision
      title="Resume this run"
      description="Finished steps are kept. A step that was cut off or failed runs again."
      action="Resume run"
      submit={submit}
      onClose={onClose}
    >
      {run.waitsFor === "budget" && (
        <div className="flex gap-3">
          {limit("usd", "Budget in dollars", 0.01)}
          {limit("tokens", "In tokens", 1)}
          {limit("minutes", "In minutes", 1)}
        </div>
      )}
      <Field label="If the workflow has changed">
        {(id) => (
          <select id={id} name="drift" className="field">
            <option value="">Stop and tell me</option>
            <option value="frozen">Keep the run's own copy</option>
            <option value="force">Take the changed workflow</option>
          </select>
        )}
      </Field>
    </Decision>
  );
}

export function ForkDialog({ run, steps, onClose }: Props & { steps: Step[] }) {
  const [, navigate] = useLocation();
  const submit = async (field: Fields) => {
    const model = field("model").trim() || undefined;
    const fork = await api.fork({ run: run.id, from: field("from"), model, edited: field("edited") !== "" });
    navigate(runPath(fork.id));
  };
  return (
    <Decision
      title="Fork this run"
      description="A new run reuses everything before a step, and goes on from there."
      action="Fork run"
      submit={submit}
      onClose={onClose}
    >
      <div className="flex gap-3">
        <Field label="From step">
          {(id) => (
            <select id={id} name="from" defaultValue={run.step} className="field">
              {steps.map((step) => step.invalidated || <option key={step.id}>{step.id}</option>)}
            </select>
          )}
        </Field>
        <Field label="Model">{(id) => <input id={id} name="model" placeholder="As before" className="field" />}</Field>
      </div>
      <label className="flex items-center gap-2">
        <input type="checkbox" name="edited" className="accent-solid" />
        Use the workflow as it is now
      </label>
    </Decision>
  );
}
