import Anser from "anser";
import clsx from "clsx";
import { memo, useState } from "react";
import { useTail } from "../lib/useTail";

/** The theme's own colours, so that output stays readable in light and dark. */
const COLOURS: Record<string, string> = {
  red: "text-bad",
  green: "text-good",
  yellow: "text-warn",
  blue: "text-busy",
  magenta: "text-plum",
  cyan: "text-teal",
  "bright-black": "text-soft",
};
const DECORATIONS: Record<string, string> = {
  bold: "font-bold",
  dim: "text-soft",
  italic: "italic",
  underline: "underline",
};

/** A progress bar redraws its line after a carriage return, and only the last drawing counts. */
function settle(text: string): string {
  return text
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
}

function classOf(colour: string | null): string | undefined {
  const name = colour?.replace("ansi-", "") ?? "";
  return COLOURS[name] ?? COLOURS[name.replace("bright-", "")];
}

/** Keeps a colour's hue, at a lightness that reads on both backgrounds. */
function readable(rgb: string): string {
  return `light-dark(oklch(from rgb(${rgb}) min(l, 0.5) c h), oklch(from rgb(${rgb}) max(l, 0.75) c h))`;
}

/** Text with terminal colours. Escapes become classes, never markup. */
export const Terminal = memo(function Terminal({
  name,
  text,
  follow = false,
}: {
  name: string;
  text: string;
  follow?: boolean;
}) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  useTail(scroller, follow);
  const settled = settle(text);
  const named = Anser.ansiToJson(settled, { use_classes: true, remove_empty: true });
  const exact = named.some(({ fg }) => /palette|truecolor/.test(fg))
    ? Anser.ansiToJson(settled, { remove_empty: true })
    : [];
  return (
    <div ref={setScroller} role="group" aria-label={name} tabIndex={0} className="code-box">
      <div>
        {named.map(({ content, fg, bg, decorations }, index) => {
          const rgb = /palette|truecolor/.test(fg) && exact[index]?.fg;
          return (
            <span
              key={index}
              style={rgb ? { color: readable(rgb) } : undefined}
              className={clsx(
                classOf(bg) ?? classOf(fg),
                bg && "bg-current/10",
                decorations.map((one) => DECORATIONS[one]),
              )}
            >
              {content}
            </span>
          );
        })}
      </div>
    </div>
  );
});
