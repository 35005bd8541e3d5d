// Boxes and arrows, laid out by dagre.
import { graphlib, layout } from "@dagrejs/dagre";
import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Tone } from "../lib/state";

export interface Box {
  id: string;
  name: string;
  note: string;
  tone: Tone;
  href: string;
}

export interface Arrow {
  from: string;
  to: string;
  tone: Tone;
  title: string;
  label?: string;
}

const [width, height] = [180, 54];

/** A graph of more than this cannot be read, and takes long to lay out. */
const mostDrawn = 300;

interface Point {
  x: number;
  y: number;
}

const narrow = matchMedia("(width < 760px)");

/** On a phone a graph runs from the top down, and else from left to right. */
const onPhone = signal(narrow.matches);
narrow.addEventListener("change", () => (onPhone.value = narrow.matches));

/** A curve that leaves and arrives in the graph's direction, through the points between. */
function curve(points: Point[], runsDown: boolean): string {
  return points
    .map(({ x, y }, i) => {
      const before = points[i - 1];
      if (!before) return `M${x},${y}`;
      const half = { x: (before.x + x) / 2, y: (before.y + y) / 2 };
      return runsDown ? `C${before.x},${half.y} ${x},${half.y} ${x},${y}` : `C${half.x},${before.y} ${half.x},${y} ${x},${y}`;
    })
    .join("");
}

/** The middle of the side of a box that faces another. */
function sideOf(box: Point, other: Point, runsDown: boolean): Point {
  if (runsDown) return { x: box.x, y: box.y + (other.y >= box.y ? height : -height) / 2 };
  return { x: box.x + (other.x >= box.x ? width : -width) / 2, y: box.y };
}

function arrange(ids: string[], ends: [string, string][], runsDown: boolean) {
  const graph = new graphlib.Graph().setGraph({
    rankdir: runsDown ? "TB" : "LR",
    nodesep: 28,
    ranksep: runsDown ? 50 : 130,
    marginx: 16,
    marginy: 16,
  });
  for (const id of ids) graph.setNode(id, { width, height });
  for (const [from, to] of ends) graph.setEdge(from, to, {});
  layout(graph);
  const place = (id: string): Point => graph.node(id) as Point;
  function course(fromID: string, toID: string): { path: string; middle: Point } {
    const between = (graph.edge(fromID, toID) as { points: Point[] }).points.slice(1, -1);
    const [from, into] = [place(fromID), place(toID)];
    const through = between.length > 1 ? between : [];
    const middle = through[through.length >> 1] ?? { x: (from.x + into.x) / 2, y: (from.y + into.y) / 2 };
    return { path: curve([sideOf(from, into, runsDown), ...through, sideOf(into, from, runsDown)], runsDown), middle };
  }
  return { size: graph.graph() as { width: number; height: number }, place, course };
}

interface Props {
  label: string;
  boxes: Box[];
  arrows: Arrow[];
}

function Drawing({ label, boxes, arrows }: Props): JSX.Element {
  // Figures change all the time, and the layout only with the shape.
  const shape = JSON.stringify([boxes.map((box) => box.id), arrows.map((arrow) => [arrow.from, arrow.to]), onPhone.value]);
  const { size, place, course } = useMemo(() => arrange(...(JSON.parse(shape) as Parameters<typeof arrange>)), [shape]);
  return (
    <div class="graph" tabIndex={0}>
      <svg
        viewBox={`0 0 ${size.width} ${size.height}`}
        style={{ maxWidth: `${size.width}px`, minWidth: `${size.width * 0.6}px` }}
        role="group"
        aria-label={label}
      >
        {[...new Set(arrows.map((arrow) => arrow.tone))].map((tone) => (
          <marker
            key={tone}
            id={`arrow-${tone}`}
            class={tone}
            viewBox="0 0 8 8"
            refX={8}
            refY={4}
            markerWidth={6}
            markerHeight={6}
            orient="auto"
          >
            <path d="M0 0 8 4 0 8z" />
          </marker>
        ))}
        {arrows.map(({ from, to, tone, title, label }) => {
          const { path, middle } = course(from, to);
          return (
            <g key={`${from} ${to}`} class={tone}>
              <title>{title}</title>
              <path class={`arrow ${tone}`} d={path} marker-end={`url(#arrow-${tone})`} />
              <text x={middle.x} y={middle.y - 6}>
                {label}
              </text>
            </g>
          );
        })}
        {boxes.map(({ id, name, note, tone, href }) => (
          <g key={id} transform={`translate(${place(id).x - width / 2} ${place(id).y - height / 2})`} class={tone}>
            <foreignObject width={width} height={height}>
              <a href={href} title={`${name}: ${note}`}>
                <strong class="clipped">{name}</strong>
                <small class="check clipped">{note}</small>
              </a>
            </foreignObject>
          </g>
        ))}
      </svg>
    </div>
  );
}

export function Graph(props: Props): JSX.Element {
  const tooMany = Math.max(props.arrows.length, props.boxes.length) > mostDrawn;
  return tooMany ? <p class="padded muted">There is too much to draw. Search for a part of it.</p> : <Drawing {...props} />;
}
