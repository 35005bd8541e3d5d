// The nodes, and what runs on each: as cards while they are few, and as a heat map when they are many.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { JobName, NodeUsage } from "../api/types";
import { distinct, mebibytes, percent, plural, sum } from "../lib/format";
import { to } from "../lib/links";
import { nodeState, toneOf } from "../lib/state";
import { Badge, type Parent } from "./basics";

const mostCards = 12;
const mostSquares = 2000;
const mostNames = 6;

const keyOf = (job: JobName): string => `${job.Namespace} ${job.ID}`;

/** A job has one colour among the nodes that are shown together. The golden angle keeps the hues apart. */
function palette(nodes: NodeUsage[]): (job: JobName) => string {
  const jobs = distinct(nodes.flatMap((node) => node.Jobs.map(keyOf)));
  return (job) => `oklch(0.7 0.13 ${280 + jobs.indexOf(keyOf(job)) * 137.5})`;
}

const fullness = (node: NodeUsage): number =>
  Math.max(percent(node.Allocated.CPU, node.Capacity.CPU), percent(node.Allocated.Memory, node.Capacity.Memory));

function NodeCard({ node, among = [node] }: { node: NodeUsage; among?: NodeUsage[] }): JSX.Element {
  const colourOf = palette(among);
  const { Capacity, Allocated, Jobs } = node;
  const named = Jobs.slice(0, mostNames);
  const others = node.Allocations - sum(named, (job) => job.Allocations);
  const width = (memory: number): string => `${percent(memory, Capacity.Memory)}%`;
  return (
    <div class="node">
      <div class="row spread">
        <a class="name" href={to.node(node.ID)}>
          {node.Name}
        </a>
        <Badge status={nodeState(node)} />
      </div>
      <div class="bar tall" role="img" aria-label={`${mebibytes(Allocated.Memory)} of ${mebibytes(Capacity.Memory)} allocated`}>
        {Jobs.map((job, i) => (
          <i key={i} title={`${job.ID}: ${mebibytes(job.Memory)}`} style={{ width: width(job.Memory), background: colourOf(job) }} />
        ))}
        {Allocated.Memory > sum(Jobs, (job) => job.Memory) && (
          <i class="quiet" style={{ width: width(Allocated.Memory - sum(Jobs, (job) => job.Memory)) }} />
        )}
      </div>
      <small>
        {mebibytes(Allocated.Memory)} of {mebibytes(Capacity.Memory)} · CPU {Math.round(percent(Allocated.CPU, Capacity.CPU))}%
      </small>
      <div class="tenants">
        {named.map((job, i) => (
          <a key={i} href={to.job(job.Namespace, job.ID)}>
            <i style={{ background: colourOf(job) }} />
            {job.ID}
            {job.Allocations > 1 && <span class="muted">×{job.Allocations}</span>}
          </a>
        ))}
        {others > 0 && <span class="muted">{plural(others, "other")}</span>}
        {node.Allocations === 0 && <span class="muted">Nothing runs here</span>}
      </div>
    </div>
  );
}

function Squares({ centre, nodes }: { centre: string; nodes: NodeUsage[] }): JSX.Element {
  return (
    <div class="stack tight">
      <p>
        <strong>{centre}</strong>{" "}
        <span class="muted">
          {plural(nodes.length, "node")}
          {nodes.length > mostSquares && `; the fullest ${mostSquares} are shown`}
        </span>
      </p>
      <div class={nodes.length > 300 ? "squares fine" : "squares"}>
        {nodes.slice(0, mostSquares).map((node, i) => {
          const state = nodeState(node);
          const look = state === "ready" ? `heat-${Math.ceil(fullness(node) / 25)}` : toneOf(state);
          return <a key={i} data-id={node.ID} href={to.node(node.ID)} class={look} tabIndex={-1} aria-label={`${node.Name}: ${state}`} />;
        })}
      </div>
    </div>
  );
}

/** The squares come as children, so that pointing at one does not draw them all again. */
function HeatMap({ nodes, children }: Parent & { nodes: NodeUsage[] }): JSX.Element {
  const [id, setID] = useState<string>();
  const node = nodes.find(({ ID }) => ID === id) ?? nodes[0];
  return (
    <div class="heatmap">
      <div class="stack" onMouseOver={(e) => setID((e.target as HTMLElement).dataset.id ?? id)}>
        {children}
      </div>
      <div class="stack tight">
        {node && <NodeCard node={node} />}
        <div class="legend">
          empty
          {[0, 1, 2, 3, 4].map((level) => (
            <i key={level} class={`heat-${level}`} />
          ))}
          full
        </div>
      </div>
    </div>
  );
}

export function NodeMap({ nodes }: { nodes: NodeUsage[] }): JSX.Element {
  if (nodes.length <= mostCards) {
    const byName = nodes.toSorted((a, b) => a.Name.localeCompare(b.Name));
    return (
      <div class="nodes">
        {byName.map((node) => (
          <NodeCard key={node.ID} node={node} among={nodes} />
        ))}
      </div>
    );
  }
  const unwell = (node: NodeUsage): number => Number(nodeState(node) !== "ready");
  const ranked = nodes.toSorted((a, b) => unwell(b) - unwell(a) || fullness(b) - fullness(a));
  return (
    <HeatMap nodes={ranked}>
      {distinct(nodes.map((node) => node.Datacenter)).map((centre) => (
        <Squares key={centre} centre={centre} nodes={ranked.filter((node) => node.Datacenter === centre)} />
      ))}
    </HeatMap>
  );
}
