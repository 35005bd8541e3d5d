import { Box } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import type { AllocationStub } from "../api/types";
import { shortID, sum } from "../lib/format";
import { to } from "../lib/links";
import { allocationState, isOver } from "../lib/state";
import { Badge, Empty, Time } from "./basics";
import { Table, type Column } from "./table";

export const restartsOf = (a: AllocationStub): number => sum(Object.values(a.TaskStates ?? {}), (task) => task.Restarts);

export function AllocationBadges({ allocation: a }: { allocation: AllocationStub }): JSX.Element {
  return (
    <span class="tags">
      <Badge status={allocationState(a)} />
      {!isOver(a) && a.DeploymentStatus?.Healthy === false && <Badge status="unhealthy" />}
      {a.DeploymentStatus?.Canary && <span class="tag">canary</span>}
    </span>
  );
}

export const AllocationLink = ({ id }: { id: string }): JSX.Element => (
  <a class="mono" href={to.allocation(id)}>
    {shortID(id)}
  </a>
);

const nodeColumn: Column<AllocationStub> = {
  title: "Node",
  minor: true,
  sort: (a) => a.NodeName,
  cell: (a) => <a href={to.node(a.NodeID)}>{a.NodeName}</a>,
};
const jobColumn: Column<AllocationStub> = {
  title: "Job",
  sort: (a) => a.JobID,
  cell: (a) => <a href={to.job(a.Namespace, a.JobID)}>{a.JobID}</a>,
};

interface Props {
  allocations: AllocationStub[];
  /** What they all share, and so needs no column. */
  of: "job" | "node";
  main?: boolean;
  empty?: ComponentChildren;
}

/** Those that still run come first, and then the newest. */
export function AllocationTable({ allocations, of, main, empty }: Props): JSX.Element {
  const columns: Column<AllocationStub>[] = [
    { title: "ID", cell: (a) => <AllocationLink id={a.ID} /> },
    ...(of === "node" ? [jobColumn] : []),
    { title: "Group", minor: of === "node", sort: (a) => a.Name, cell: (a) => a.TaskGroup + a.Name.slice(a.Name.lastIndexOf("[")) },
    { title: "Status", sort: allocationState, cell: (a) => <AllocationBadges allocation={a} /> },
    ...(of === "job" ? [nodeColumn] : []),
    { title: "Version", minor: true, end: true, sort: (a) => a.JobVersion, cell: (a) => a.JobVersion },
    { title: "Restarts", minor: true, end: true, sort: restartsOf, cell: restartsOf },
    { title: "Created", minor: true, end: true, sort: (a) => a.CreateTime, cell: (a) => <Time at={a.CreateTime} /> },
  ];
  const rows = allocations.toSorted(
    (a, b) => Number(isOver(a)) - Number(isOver(b)) || b.CreateTime - a.CreateTime || a.Name.localeCompare(b.Name),
  );
  const none = (
    <Empty icon={Box} title="No allocations">
      {of === "job" ? "They appear here as soon as the job is placed." : "Work comes to this node when a job fits it."}
    </Empty>
  );
  return <Table rows={rows} columns={columns} id={(a) => a.ID} main={main} empty={empty ?? none} />;
}
