import { Check, Copy as CopyIcon } from "lucide-react";
import { useRef, useState } from "react";
import { Button } from "./Button";

/** A command with a button that copies it. */
export function Command({ text, name }: { text: string; name: string }) {
  const [copied, setCopied] = useState(false);
  const code = useRef<HTMLElement>(null);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      // A page that is not on loopback has no clipboard. Leave the text selected for Ctrl+C.
      if (code.current) getSelection()?.selectAllChildren(code.current);
    }
  };
  return (
    <div className="flex items-start gap-1 rounded-md border bg-panel py-0.5 pr-0.5 pl-2.5 text-left">
      <code ref={code} className="min-w-0 flex-1 py-1 text-code wrap-anywhere">
        {text}
      </code>
      <Button
        look="quiet"
        icon={copied ? Check : CopyIcon}
        title={copied ? "Copied" : `Copy ${name}`}
        onClick={() => void copy()}
      />
    </div>
  );
}
