import { Waypoints } from "lucide-preact";
import type { JSX } from "preact";
import type { ServiceInstance } from "../api/types";
import { address } from "../lib/format";
import { to } from "../lib/links";
import { toneOf } from "../lib/state";
import { AllocationLink } from "./allocations";
import { Badge, Empty, Output } from "./basics";
import { Table, type Column } from "./table";

function Checks({ instance }: { instance: ServiceInstance }): JSX.Element {
  if (!instance.Checks?.length) return <span class="muted">none</span>;
  return (
    <ul>
      {instance.Checks.map((check) => (
        <li key={check.ID} class={`check ${toneOf(check.Status)}`} title={check.Status}>
          {check.Name}
          {check.Status !== "passing" && check.Output && <Output text={check.Output} />}
        </li>
      ))}
    </ul>
  );
}

/** Instances of services, and the results of their checks. */
export function InstanceTable({ instances, of }: { instances: ServiceInstance[]; of: "job" | "service" }): JSX.Element {
  const columns: Column<ServiceInstance>[] = [
    of === "job"
      ? { title: "Service", sort: (s) => s.ServiceName, cell: (s) => <a href={to.service(s.Namespace, s.ServiceName)}>{s.ServiceName}</a> }
      : { title: "Job", minor: true, sort: (s) => s.JobID, cell: (s) => <a href={to.job(s.Namespace, s.JobID)}>{s.JobID}</a> },
    { title: "Health", sort: (s) => s.Health, cell: (s) => <Badge status={s.Health} /> },
    { title: "Address", minor: true, cell: (s) => <span class="mono">{address(s.Address, s.Port)}</span> },
    { title: "Checks", cell: (s) => <Checks instance={s} /> },
    { title: "Allocation", minor: of === "job", cell: (s) => <AllocationLink id={s.AllocID} /> },
    { title: "Node", minor: true, sort: (s) => s.NodeName, cell: (s) => <a href={to.node(s.NodeID)}>{s.NodeName}</a> },
  ];
  const empty = (
    <Empty icon={Waypoints} title="No instances">
      An instance is listed while an allocation with a <code>service</code> block runs.
    </Empty>
  );
  return <Table rows={instances} columns={columns} id={(s) => s.ID} empty={empty} main />;
}
