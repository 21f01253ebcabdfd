import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import "./markdown.css";

const PLUGINS = [remarkGfm];

/** Nothing is loaded, and a link shows where it leads. react-markdown itself shows raw HTML as text. */
const SAFE: Components = {
  img: ({ alt, src }) => <span className="text-soft">[image: {alt || src}]</span>,
  input: ({ checked }) => <span>{checked ? "☑" : "☐"}</span>,
  a: ({ href = "", children }) =>
    /^https?:\/\//i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer" className="link">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
};

export default memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={PLUGINS} components={SAFE}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
