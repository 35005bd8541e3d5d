import type { JSX } from "preact";
import { useQuery } from "../../api/query";
import { useServerHealth } from "../../api/reads";
import { rights } from "../../api/session";
import type { Member, RaftPeer, ServerHealth } from "../../api/types";
import { count, plural } from "../../lib/format";
import { Badge, Card, Loaded, Notice, Page, Time } from "../../parts/basics";
import { Table, type Column } from "../../parts/table";

/** What gossip, Raft and the leader each know of one server. */
interface Row {
  id: string;
  member?: Member;
  peer?: RaftPeer;
  health?: NonNullable<ServerHealth["Servers"]>[number];
}

function stateOf({ member, health }: Row): string {
  if (member && member.Status !== "alive") return member.Status;
  return health ? (health.Healthy ? "healthy" : "unhealthy") : member ? "alive" : "unknown";
}

const nameOf = (row: Row): string => row.member?.Name ?? row.peer?.Node ?? row.id;

function lastContact({ peer, health }: Row): string | undefined {
  if (peer?.Leader) return "–";
  return health?.SerfStatus === "alive"
    ? health.LastContact.replace(/(\.\d)\d+/, "$1")
    : health && `${health.LastContact.replace(/\.\d+/, "")} ago`;
}

const columns: Column<Row>[] = [
  { title: "Name", cell: (row) => <strong>{nameOf(row)}</strong> },
  { title: "Status", cell: (row) => <Badge status={stateOf(row)} /> },
  {
    title: "Raft",
    cell: ({ peer }) => (peer?.Leader ? <Badge status="leader" tone="busy" /> : peer ? peer.Voter ? "voter" : "not a voter yet" : "–"),
  },
  { title: "Address", minor: true, cell: ({ peer, member }) => <span class="mono">{peer?.Address ?? member?.Addr}</span> },
  { title: "Datacenter", minor: true, cell: ({ member }) => member?.Tags.dc },
  { title: "Version", minor: true, cell: ({ member }) => member?.Tags.caravan },
  { title: "Last contact", minor: true, end: true, cell: lastContact },
  { title: "Log index", minor: true, end: true, cell: ({ health }) => health && count(health.LastIndex) },
];

/** A server that is alone keeps no such time. */
const since: Column<Row> = {
  title: "In this state since",
  minor: true,
  end: true,
  cell: ({ health }) => health && <Time at={health.StableSince} />,
};

export function Servers(): JSX.Element {
  const members = useQuery<{ Members: Member[] }>("agent/members", { every: 5000, denied: rights().lacksOn("Node", "read") });
  const raft = useQuery<{ Servers: RaftPeer[] }>("operator/raft/configuration?stale", {
    every: 5000,
    denied: rights().lacksOn("Operator", "read"),
  });
  const { data: known, error } = useServerHealth();
  const health = error ? undefined : known;
  const ids = new Set([
    ...(members.data?.Members ?? []).map((member) => member.Tags.id ?? ""),
    ...(raft.data?.Servers ?? []).map((peer) => peer.ID),
  ]);
  const rows = [...ids]
    .map((id) => ({
      id,
      member: members.data?.Members.find((member) => member.Tags.id === id),
      peer: raft.data?.Servers.find((peer) => peer.ID === id),
      health: health?.Servers?.find((server) => server.ID === id),
    }))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  const spare = health?.FailureTolerance ?? 0;
  const summary =
    spare > 0
      ? `The cluster goes on if ${plural(spare, "server")} of these should fail.`
      : "No server can be spared. It takes three healthy ones to outlast a failure.";
  return (
    <Page title="Servers" status={health && <Badge status={health.Healthy ? "healthy" : "degraded"} />} summary={health && summary}>
      {error && error.status !== 0 && (
        <Notice tone={error.status === 403 ? "quiet" : "bad"}>The servers’ health cannot be read: {error.message}</Notice>
      )}
      <Card>
        <Loaded<unknown> query={raft.data ? raft : members}>
          {() => <Table rows={rows} columns={rows.length > 1 ? [...columns, since] : columns} id={(row) => row.id} empty={null} />}
        </Loaded>
      </Card>
    </Page>
  );
}
