import { useMutation } from "@tanstack/react-query";
import { useId, type ReactNode } from "react";
import { Button, type ButtonProps } from "./Button";
import { Problem } from "./Notice";

/** Reads a control by its name. */
export type Fields = (name: string) => string;

interface Props {
  /** The submit button's text. */
  action: string;
  look?: ButtonProps["look"];
  submit: (field: Fields) => unknown;
  onCancel?: () => void;
  children?: ReactNode;
}

/** A form that shows why it was refused and keeps what was typed. Ctrl+Enter submits it. */
export function Form({ action, look = "primary", submit, onCancel, children }: Props) {
  const sending = useMutation({
    mutationFn: async (form: HTMLFormElement) => {
      const data = new FormData(form);
      await submit((name) => {
        const value = data.get(name);
        return typeof value === "string" ? value : "";
      });
      form.reset();
    },
  });
  return (
    <form
      className="flex flex-col gap-3"
      onSubmit={(event) => {
        event.preventDefault();
        if (!sending.isPending) sending.mutate(event.currentTarget);
      }}
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
      }}
    >
      {children}
      <Problem error={sending.error} />
      <div className="flex justify-end gap-2">
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
        <Button type="submit" look={look} disabled={sending.isPending}>
          {action}
        </Button>
      </div>
    </form>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: (id: string) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="flex min-w-0 flex-1 flex-col gap-1">
      <label htmlFor={id} className="text-xs font-medium">
        {label}
      </label>
      {children(id)}
      {hint && <p className="text-xs wrap-anywhere text-soft">{hint}</p>}
    </div>
  );
}
