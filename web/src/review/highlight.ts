import { markEdits, tokenize, type HunkData, type HunkTokens } from "react-diff-view";
import { refractor } from "refractor";
import docker from "refractor/docker";
import jsx from "refractor/jsx";
import protobuf from "refractor/protobuf";
import toml from "refractor/toml";
import tsx from "refractor/tsx";

for (const grammar of [docker, jsx, protobuf, toml, tsx]) refractor.register(grammar);
// Endings that are not already a language's name or alias.
refractor.alias({
  c: ["h"],
  cpp: ["cc", "cxx", "hpp"],
  javascript: ["cjs", "mjs"],
  protobuf: ["proto"],
  python: ["bzl", "pyi", "star"],
  rust: ["rs"],
  typescript: ["cts", "mts"],
});

/** A minified file would hold the page up for seconds. */
const LONGEST_LINE = 1000;

/** Syntax colours, and marks on the words that changed. */
export function highlight(path: string, hunks: HunkData[]): HunkTokens | undefined {
  if (hunks.some(({ changes }) => changes.some(({ content }) => content.length > LONGEST_LINE))) return undefined;
  const language = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  const enhancers = [markEdits(hunks, { type: "line" })];
  if (!refractor.registered(language)) return tokenize(hunks, { enhancers });
  // react-diff-view expects the list of nodes that refractor gave before version 4.
  const adapter = { highlight: (text: string) => refractor.highlight(text, language).children };
  return tokenize(hunks, { highlight: true, language, refractor: adapter as never, enhancers });
}
