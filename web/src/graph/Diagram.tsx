import dagre from "@dagrejs/dagre";
import clsx from "clsx";
import { useMemo } from "react";
import { Link } from "wouter";
import type { GraphReply } from "../api/client";
import { plural } from "../lib/format";
import { Notice } from "../ui/Notice";
import { StateIcon } from "../ui/StateIcon";

const SIZE = { width: 208, height: 62 };
/** Beyond this, layout takes seconds and the picture cannot be read. */
const MOST_NODES = 400;

interface Point {
  x: number;
  y: number;
}

function layOut({ nodes, edges }: GraphReply) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "TB", nodesep: 24, ranksep: 36, marginx: 16, marginy: 16 });
  // Dagre keeps nodes in plain objects, so a step named `constructor` needs the prefix.
  const key = (id: string) => `step ${id}`;
  const boxes = nodes.map((node) => ({ node, ...SIZE, x: 0, y: 0 }));
  const lines = edges.map((edge) => {
    const room = edge.label ? { width: Math.min(SIZE.width, 7 * edge.label.length + 12), height: 18 } : {};
    return { edge, ...room, labelpos: "c" as const, x: 0, y: 0, points: [] as Point[] };
  });
  for (const box of boxes) graph.setNode(key(box.node.id), box);
  for (const line of lines) graph.setEdge(key(line.edge.source), key(line.edge.target), line, line.edge.id);
  dagre.layout(graph);
  const { width, height } = graph.graph() as { width: number; height: number };
  return { boxes, lines, width, height };
}

/** From the foot of one box to the head of the next, through dagre's waypoints. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${from.x},${(from.y + y) / 2} ${x},${(from.y + y) / 2} ${x},${y}` : `M${x},${y}`;
    })
    .join("");
}

interface Props {
  graph: GraphReply;
  statusOf?: (step: string) => string;
  linkOf?: (step: string) => string;
}

export function Diagram({ graph, statusOf, linkOf }: Props) {
  const layout = useMemo(() => (graph.nodes.length > MOST_NODES ? undefined : layOut(graph)), [graph]);
  if (!layout)
    return <Notice>{`${plural(graph.nodes.length, "step")} are too many to draw. The most is ${MOST_NODES}.`}</Notice>;
  const { boxes, lines, width, height } = layout;
  const boxOf = new Map(boxes.map((box) => [box.node.id, box]));
  const end = (id: string, side: 1 | -1) => {
    const { x = 0, y = 0 } = boxOf.get(id) ?? {};
    return { x, y: y + (side * SIZE.height) / 2 };
  };

  return (
    <div className="relative mx-auto shrink-0" style={{ width, height }}>
      <svg aria-hidden width={width} height={height} className="fill-none stroke-soft/60">
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="90">
          <path d="M0,0L8,4L0,8z" className="fill-soft stroke-none" />
        </marker>
        {lines.map(({ edge, points }) => (
          <path
            key={edge.id}
            d={curve([end(edge.source, 1), ...points.slice(1, -1), end(edge.target, -1)])}
            strokeWidth={1.25}
            strokeDasharray={edge.conditional ? "4 3" : undefined}
            opacity={statusOf?.(edge.target) === "skipped" ? 0.4 : 1}
            markerEnd="url(#arrow)"
          />
        ))}
      </svg>
      {lines.map(
        ({ edge, x, y }) =>
          edge.label && (
            <span
              key={edge.id}
              title={edge.label}
              className="absolute max-w-52 -translate-1/2 truncate rounded border bg-panel px-1.5 text-[11px] leading-4 text-soft"
              style={{ left: x, top: y }}
            >
              {edge.label}
            </span>
          ),
      )}
      {boxes.map(({ node, x, y }) => {
        const status = statusOf?.(node.id);
        const box = {
          title: node.detail,
          style: { left: x, top: y, ...SIZE },
          className: clsx(
            "absolute flex -translate-1/2 flex-col justify-center rounded-lg border px-2.5",
            status === "skipped" ? "border-dashed border-edge bg-panel text-soft" : "bg-raised shadow-xs",
            status === "running" && "border-busy",
            status === "failed" && "border-bad",
          ),
          children: (
            <>
              <span className="flex items-center gap-1.5">
                {status && <StateIcon state={status} />}
                <span className="truncate font-medium">{node.id}</span>
                <span className="ml-auto text-[11px] text-soft">
                  {status === "skipped" ? status : (node.agent ?? node.kind)}
                </span>
              </span>
              <span className="line-clamp-2 text-xs leading-3.75 wrap-anywhere text-soft">
                {node.why || node.detail}
              </span>
            </>
          ),
        };
        return linkOf ? <Link key={node.id} href={linkOf(node.id)} {...box} /> : <div key={node.id} {...box} />;
      })}
    </div>
  );
}
