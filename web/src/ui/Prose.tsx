import { lazy, Suspense } from "react";

const Markdown = lazy(() => import("./Markdown"));

/** Parsing is too slow for more than this, and some inputs take quadratic time. */
const MARKDOWN_CHARS = 30_000;

/** Text from an agent or a person, as Markdown. */
export function Prose({ text }: { text: string }) {
  const plain = <div className="wrap-anywhere whitespace-pre-wrap">{text}</div>;
  return text.length > MARKDOWN_CHARS ? (
    plain
  ) : (
    <Suspense fallback={plain}>
      <Markdown text={text} />
    </Suspense>
  );
}
