import { Shuffle } from "lucide-preact";
import type { JSX } from "preact";
import type { Relocation } from "../api/cluster";
import { useNodes } from "../api/reads";
import { rights } from "../api/session";
import type { NodeUsage } from "../api/types";
import { count, distinct, found, mebibytes, megahertz, percent, plural } from "../lib/format";
import { to, useParams } from "../lib/links";
import { nodeState } from "../lib/state";
import { Action, type Attempt } from "../parts/action";
import { Badge, Card, Loaded, Meter, Page } from "../parts/basics";
import { Relocations, shownRelocations } from "../parts/plan";
import { Filter, NoMatch, passes, SearchBox, Table, type Column } from "../parts/table";
import { NoNodes } from "./overview";

function share(title: "CPU" | "Memory", unit: (n: number) => string): Column<NodeUsage> {
  const taken = (node: NodeUsage): number => percent(node.Allocated[title], node.Capacity[title]);
  const cell = (node: NodeUsage): JSX.Element => (
    <div class="inline-bar">
      <Meter used={node.Allocated[title]} total={node.Capacity[title]} unit={unit} />
      {Math.round(taken(node))}%
    </div>
  );
  return { title, minor: true, sort: taken, cell };
}

const columns: Column<NodeUsage>[] = [
  {
    title: "Name",
    sort: (node) => node.Name,
    cell: (node) => (
      <>
        <a class="name" href={to.node(node.ID)}>
          {node.Name}
        </a>{" "}
        {node.NodeClass && <span class="tag">{node.NodeClass}</span>}
      </>
    ),
  },
  { title: "Status", sort: nodeState, cell: (node) => <Badge status={nodeState(node)} /> },
  { title: "Datacenter", minor: true, sort: (node) => node.Datacenter, cell: (node) => node.Datacenter },
  { title: "Pool", minor: true, sort: (node) => node.NodePool, cell: (node) => node.NodePool },
  share("CPU", megahertz),
  share("Memory", mebibytes),
  { title: "Allocations", end: true, sort: (node) => node.Allocations, cell: (node) => count(node.Allocations) },
];

function Rebalance(): JSX.Element {
  const path = "rebalance?namespace=*";
  async function run({ field, put }: Attempt): Promise<string> {
    const Expected = shownRelocations(field);
    if (!Expected) throw new Error("What would move could not be read, so nothing was done.");
    const found = await put<Relocation[]>(path, { Expected });
    const moves = found.filter((r) => r.Outcome === "moves").length;
    return moves > 0 ? `Moving ${plural(moves, "allocation")}.` : "Nothing was moved.";
  }
  return (
    <Action
      label="Rebalance"
      icon={Shuffle}
      denied={rights().lacksIn("*", "alloc-lifecycle")}
      question="Rebalance the services?"
      preview={() => <Relocations path={`${path}&movable=true`} none="Nothing would move: no allocation has a clearly better place." />}
      run={run}
    >
      <p>Allocations move to a clearly better place, at the pace of each job’s migrate block. Only those below move.</p>
    </Action>
  );
}

export function Nodes(): JSX.Element {
  const [params] = useParams();
  const nodes = useNodes();
  const all = nodes.data ?? [];
  const ready = (node: NodeUsage): number => Number(nodeState(node) === "ready");
  const shown = all
    .filter(
      (node) => passes(params.status, nodeState(node)) && passes(params.datacenter, node.Datacenter) && passes(params.pool, node.NodePool),
    )
    .filter((node) => found(params.search ?? "", node.Name, node.ID, node.NodeClass))
    .sort((a, b) => ready(a) - ready(b) || (a.Name < b.Name ? -1 : 1));
  return (
    <Page title="Nodes" actions={all.length > 1 && <Rebalance />}>
      <Card
        aside={
          <>
            <SearchBox label="Search nodes" />
            <Filter name="status" all="Any status" options={distinct(all.map(nodeState))} />
            <Filter name="datacenter" all="All datacenters" options={distinct(all.map((node) => node.Datacenter))} />
            <Filter name="pool" all="Any pool" options={distinct(all.map((node) => node.NodePool))} />
          </>
        }
      >
        <Loaded query={nodes}>
          {() => <Table rows={shown} columns={columns} id={(node) => node.ID} empty={all.length > 0 ? <NoMatch /> : <NoNodes />} main />}
        </Loaded>
      </Card>
    </Page>
  );
}
