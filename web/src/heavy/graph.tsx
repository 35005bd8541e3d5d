// The mesh as a graph, laid out by dagre.
import { graphlib, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { MeshName, MeshStatus } from "../api/types";
import { qualified } from "../lib/format";
import { to } from "../lib/links";

const [width, height, longestName] = [180, 54, 18];

interface Point {
  x: number;
  y: number;
}

const nameOf = (service: MeshName): string => qualified(service.Namespace, service.Name);

/** A curve that leaves and arrives level, through the points between. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, i) => {
      const before = points[i - 1];
      return before ? `C${(before.x + x) / 2},${before.y} ${(before.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
    })
    .join("");
}

function arrange({ Services, Upstreams }: MeshStatus) {
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 28, ranksep: 130, marginx: 16, marginy: 16 });
  const services = new Map<string, MeshName & { Instances?: number; Healthy?: number }>();
  for (const service of [...(Upstreams ?? []).flatMap((u) => [u.Source, u.Destination]), ...(Services ?? [])])
    services.set(nameOf(service), service);
  for (const name of services.keys()) graph.setNode(name, { width, height });
  const calls = new Map((Upstreams ?? []).map((u) => [`${nameOf(u.Source)} → ${nameOf(u.Destination)}`, u]));
  for (const { Source, Destination } of calls.values()) graph.setEdge(nameOf(Source), nameOf(Destination), {});
  layout(graph);
  const place = (service: MeshName): Point => graph.node(nameOf(service)) as Point;
  return {
    size: graph.graph() as { width: number; height: number },
    boxes: [...services].map(([name, service]) => ({ name, service, ...place(service) })),
    arrows: [...calls].map(([name, { Source, Destination, Allowed }]) => {
      const between = (graph.edge(nameOf(Source), nameOf(Destination)) as { points: Point[] }).points.slice(1, -1);
      const [from, into] = [place(Source), place(Destination)];
      const side = ((into.x >= from.x ? 1 : -1) * width) / 2;
      const points = [{ x: from.x + side, y: from.y }, ...(between.length > 1 ? between : []), { x: into.x - side, y: into.y }];
      return { name, allowed: Allowed, path: curve(points) };
    }),
  };
}

export function MeshGraph({ mesh }: { mesh: MeshStatus }): JSX.Element {
  const { size, boxes, arrows } = useMemo(() => arrange(mesh), [mesh]);
  return (
    <div class="graph">
      <svg width={size.width} height={size.height} role="group" aria-label="Which services call which">
        {["good", "bad"].map((tone) => (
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
        {arrows.map(({ name, allowed, path }) => (
          <path key={name} class={allowed ? "arrow good" : "arrow bad"} d={path} marker-end={`url(#arrow-${allowed ? "good" : "bad"})`}>
            <title>{`${name}: ${allowed ? "allowed" : "refused"}`}</title>
          </path>
        ))}
        {boxes.map(({ name, service: { Namespace, Name, Instances = 0, Healthy = 0 }, x, y }) => (
          <g
            key={name}
            transform={`translate(${x - width / 2} ${y - height / 2})`}
            class={Healthy === 0 ? "bad" : Healthy < Instances ? "warn" : "good"}
          >
            <foreignObject width={width} height={height}>
              <a href={to.service(Namespace, Name)} title={name.length > longestName ? name : undefined}>
                <strong class="clipped">{name}</strong>
                <small class="check">{Instances > 0 ? `${Healthy} of ${Instances} healthy` : "no instances"}</small>
              </a>
            </foreignObject>
          </g>
        ))}
      </svg>
    </div>
  );
}
