import { useState } from "react";
import { useSet } from "../lib/useSet";
import { useTail } from "../lib/useTail";
import { Prose } from "../ui/Prose";
import { StateIcon } from "../ui/StateIcon";
import { VirtualList } from "../ui/VirtualList";
import { Terminal } from "./Terminal";
import type { Deed } from "./useActivity";

const keyOf = (deed: Deed) => deed.key;
const heightOf = () => 28;

/** An attempt's tool calls, with what the agent said between them. */
export function Deeds({ deeds, follow }: { deeds: Deed[]; follow: boolean }) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [opened, open] = useSet();
  useTail(scroller, follow && opened.size === 0);
  return (
    <div
      ref={setScroller}
      role="group"
      aria-label="Tool calls"
      tabIndex={0}
      className="max-h-96 overflow-y-auto rounded-md border"
    >
      <VirtualList items={deeds} scroller={scroller} keyOf={keyOf} heightOf={heightOf}>
        {(deed) => {
          if (deed.kind === "text") {
            return (
              <div className="px-2.5 py-1 text-soft">
                {deed.text.startsWith("{") ? (
                  <code className="text-code wrap-anywhere">{deed.text}</code>
                ) : (
                  <Prose text={deed.text} />
                )}
              </div>
            );
          }
          const { key, tool, summary, input, result } = deed;
          const unfinished = follow ? "running" : "pending";
          return (
            <>
              <button
                type="button"
                aria-expanded={opened.has(key)}
                onClick={() => open(key, !opened.has(key))}
                className="flex h-7 w-full items-center gap-2 px-2.5 text-left hover:bg-panel"
              >
                <StateIcon state={result ? (result.ok ? "passed" : "failed") : unfinished} />
                <span className="max-w-1/2 min-w-10 shrink-0 truncate text-xs font-medium">{tool}</span>
                <code className="truncate text-code text-soft">{summary}</code>
              </button>
              {opened.has(key) && (
                <div className="flex flex-col gap-1 px-2.5 pb-2">
                  <Terminal name="Input" text={input} />
                  {result?.text && <Terminal name="Result" text={result.text} />}
                </div>
              )}
            </>
          );
        }}
      </VirtualList>
    </div>
  );
}
