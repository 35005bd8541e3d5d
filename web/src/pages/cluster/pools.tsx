import type { JSX } from "preact";
import { url } from "../../api/client";
import type { NodePool } from "../../api/cluster";
import { useQuery } from "../../api/query";
import { useNodes } from "../../api/reads";
import type { Denial } from "../../api/rights";
import { rights } from "../../api/session";
import type { NodeUsage } from "../../api/types";
import { count, mebibytes, megahertz, sum } from "../../lib/format";
import { Page, Share } from "../../parts/basics";
import { Field } from "../../parts/form";
import { Buttons, Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";
import type { Attempt } from "../../parts/action";

const pathOf = (name: string): string => url`node/pool/${name}`;

const lacks = (capability: "write" | "delete", pool?: NodePool): Denial =>
  pool?.Name === "all" || pool?.Name === "default" ? "It is built in." : rights().lacksFor("NodePools", capability, pool?.Name);

function EditPool({ of }: { of?: NodePool }): JSX.Element {
  const algorithm = of?.SchedulerConfiguration?.SchedulerAlgorithm ?? "";
  const changes = ({ field }: Attempt): object =>
    field("algorithm") === algorithm
      ? {}
      : { SchedulerConfiguration: { ...of?.SchedulerConfiguration, SchedulerAlgorithm: field("algorithm") } };
  return (
    <Edit noun="pool" of={of} denied={lacks("write", of)} path={pathOf} changes={changes}>
      <Field label="Placement">
        <select name="algorithm">
          {[...new Set([algorithm, "", "binpack", "spread"])].map((name) => (
            <option key={name} value={name}>
              {name || "as in the whole cluster"}
            </option>
          ))}
        </select>
      </Field>
    </Edit>
  );
}

export function Pools(): JSX.Element {
  const pools = useQuery<NodePool[]>("node/pools?stale", { every: 5000 });
  const nodes = useNodes().data;
  const nodesOf = ({ Name }: NodePool): NodeUsage[] => nodes?.filter((node) => Name === "all" || node.NodePool === Name) ?? [];
  const share = (title: "CPU" | "Memory", unit: (n: number) => string): Column<NodePool> => ({
    title,
    minor: true,
    cell: (pool) => {
      const ready = nodesOf(pool).filter((node) => node.Status === "ready");
      return (
        ready.length > 0 && (
          <Share used={sum(ready, (node) => node.Allocated[title])} total={sum(ready, (node) => node.Capacity[title])} unit={unit} />
        )
      );
    },
  });
  const columns: Column<NodePool>[] = [
    {
      title: "Name",
      sort: (p) => p.Name,
      cell: (p) => <Named name={p.Name} description={p.Description} href={url`/ui/clients?pool=${p.Name === "all" ? "*" : p.Name}`} />,
    },
    { title: "Nodes", end: true, cell: (p) => (nodes ? count(nodesOf(p).length) : "–") },
    share("CPU", megahertz),
    share("Memory", mebibytes),
    {
      title: "",
      end: true,
      cell: (p) => (
        <Buttons>
          <EditPool of={p} />
          <Delete name={p.Name} path={pathOf(p.Name)} index={p.ModifyIndex} denied={lacks("delete", p)}>
            The servers refuse while it has nodes, or jobs that run.
          </Delete>
        </Buttons>
      ),
    },
  ];
  return (
    <Page title="Node pools" summary="A job runs only on the nodes of its pool." actions={<EditPool />}>
      <Listing
        query={pools}
        columns={columns}
        id={(p) => p.Name}
        text={(p) => `${p.Name} ${p.Description}`}
        empty={<p class="padded muted">Your token may read none.</p>}
        main
      />
    </Page>
  );
}
