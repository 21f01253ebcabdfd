import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "../api/client";
import { useWorkflows } from "../api/queries";
import { runPath } from "../lib/paths";
import { useStored } from "../lib/useStored";
import { Field, Form, type Fields } from "../ui/Form";
import { Modal } from "../ui/Modal";
import { Problem } from "../ui/Notice";

export function QueueDialog({ onClose }: { onClose: () => void }) {
  const { data, error } = useWorkflows();
  const [, navigate] = useLocation();
  const [name = "plan_build", setName] = useStored<string>("workflow");
  const [lastWorkspace, setLastWorkspace] = useStored<string>("workspace");
  // Sending the form again after a lost reply then gives the same run.
  const [key] = useState(() => `board-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
  const workflow = data?.workflows.find((one) => one.name === name) ?? data?.workflows[0];
  const workspaces = data?.workspaces ?? [];
  const needsWorkspace = workflow?.needsWorkspace ?? false;

  const submit = async (field: Fields) => {
    const run = await api.submit({
      key,
      workflow: workflow?.name,
      input: field("input") ? new TextEncoder().encode(field("input")) : undefined,
      workspace: field("workspace").trim() || undefined,
      base: field("base").trim() || undefined,
      budget: field("budget") ? { usd: Number(field("budget")) } : undefined,
    });
    if (needsWorkspace) setLastWorkspace(field("workspace"));
    onClose();
    navigate(runPath(run.id));
  };

  return (
    <Modal title="Queue a run" description="It starts as soon as a slot is free." onClose={onClose}>
      <Form action="Queue" submit={submit} onCancel={onClose}>
        <Field label="Request">
          {(id) => <textarea id={id} name="input" rows={5} placeholder="What should be done?" className="field" />}
        </Field>
        <Field label="Workflow" hint={workflow?.problem ?? workflow?.description}>
          {(id) => (
            <select id={id} value={workflow?.name} onChange={(event) => setName(event.target.value)} className="field">
              {data?.workflows.map((one) => (
                <option key={one.name}>{one.name}</option>
              ))}
            </select>
          )}
        </Field>
        <Field label="Workspace">
          {(id) => (
            <input
              id={id}
              key={String(needsWorkspace)}
              name="workspace"
              list="workspaces"
              autoComplete="off"
              required={needsWorkspace}
              defaultValue={needsWorkspace ? (lastWorkspace ?? workspaces[0]) : ""}
              placeholder={needsWorkspace ? "A name, or the full path of a repository" : "None"}
              className="field"
            />
          )}
        </Field>
        <datalist id="workspaces">
          {workspaces.map((workspace) => (
            <option key={workspace} value={workspace} />
          ))}
        </datalist>
        <div className="flex gap-3">
          <Field label="Base">{(id) => <input id={id} name="base" placeholder="HEAD" className="field" />}</Field>
          <Field label="Budget in dollars">
            {(id) => (
              <input
                id={id}
                name="budget"
                type="number"
                min="0.01"
                step="any"
                placeholder="As configured"
                className="field"
              />
            )}
          </Field>
        </div>
        <Problem error={error} />
      </Form>
    </Modal>
  );
}
