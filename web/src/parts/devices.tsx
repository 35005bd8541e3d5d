import type { ComponentChildren, JSX } from "preact";
import type { Query } from "../api/query";
import type { Node } from "../api/types";
import { to } from "../lib/links";
import { Badge } from "./basics";
import { Named } from "./manage";
import { Listing, type Column } from "./table";

export type NodeWithDevices = Pick<Node, "ID" | "Name" | "Status" | "NodeResources">;

export const devicesOf = (node: NodeWithDevices) =>
  (node.NodeResources?.Devices ?? []).flatMap(({ Vendor, Type, Name, Instances }) =>
    (Instances ?? []).map((device) => ({ ...device, model: `${Vendor}/${Type}/${Name}`, node })),
  );

type Device = ReturnType<typeof devicesOf>[number];

/** What a node that is out of reach last said of its devices may no longer be so. */
const stateOf = (d: Device): string => (d.node.Status !== "ready" ? "unknown" : d.Healthy ? "healthy" : "unhealthy");

const columns: Column<Device>[] = [
  { title: "Device", sort: (d) => d.model, cell: (d) => <Named name={d.model} description={d.ID} /> },
  { title: "Node", sort: (d) => d.node.Name, cell: (d) => <a href={to.node(d.node.ID)}>{d.node.Name}</a> },
  {
    title: "Health",
    sort: stateOf,
    cell: (d) => [<Badge status={stateOf(d)} />, !d.Healthy && <small class="block">{d.HealthDescription}</small>],
  },
];

/** With a title, it is a part of a node's page. */
export function DeviceTable({
  nodes,
  title,
  empty,
}: {
  nodes: Query<NodeWithDevices[]>;
  title?: string;
  empty?: ComponentChildren;
}): JSX.Element {
  const text = (d: Device): string => `${d.model} ${d.ID} ${d.node.Name}`;
  return (
    <Listing
      title={title}
      query={{ ...nodes, data: nodes.data?.flatMap(devicesOf) }}
      columns={columns}
      id={text}
      text={title ? undefined : text}
      empty={empty}
      main={!title}
    />
  );
}
