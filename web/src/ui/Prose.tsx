import { later } from "../lib/later";

/** Parsing is too slow for more than this, and some inputs take quadratic time. */
const MARKDOWN_CHARS = 30_000;

function Plain({ text }: { text: string }) {
  return <div className="wrap-anywhere whitespace-pre-wrap">{text}</div>;
}

const Markdown = later(() => import("./Markdown"), Plain);

/** Text from an agent or a person, as Markdown. */
export function Prose({ text }: { text: string }) {
  return text.length > MARKDOWN_CHARS ? <Plain text={text} /> : <Markdown text={text} />;
}
