import { Network, ShieldCheck, ShieldX, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { put, remove, url } from "../api/client";
import { useQuery } from "../api/query";
import type { Denial } from "../api/rights";
import { rights } from "../api/session";
import type { Intention, MeshName, MeshStatus, Upstream } from "../api/types";
import { qualified } from "../lib/format";
import { to } from "../lib/links";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Loaded, Page } from "../parts/basics";
import { lazy } from "../parts/lazy";
import { Table, type Column } from "../parts/table";

const MeshGraph = lazy(async () => (await import("../heavy/graph")).MeshGraph);

/** A graph of more calls than this cannot be read, and takes long to lay out. */
const mostDrawn = 300;

type Call = Pick<Intention, "Source" | "Destination">;

const nameOf = (service: MeshName): string => qualified(service.Namespace, service.Name);
const describe = (call: Call): string => `${nameOf(call.Source)} → ${nameOf(call.Destination)}`;
const lacks = (call: Call): Denial => rights().lacksFor("Intentions", "write", nameOf(call.Destination));
const pathOf = ({ Source: from, Destination: into }: Call): string =>
  url`mesh/intention?source=${from.Namespace}/${from.Name}&destination=${into.Namespace}/${into.Name}`;

function Switch({ call }: { call: Upstream }): JSX.Element {
  const [label, action, icon] = call.Allowed ? ["Refuse", "deny", ShieldX] : ["Allow", "allow", ShieldCheck];
  const run = (): Promise<string> =>
    put(pathOf(call), { Action: action }).then(() => `${describe(call)} is ${call.Allowed ? "refused" : "allowed"}.`);
  return (
    <Action
      label={label}
      icon={icon}
      kind={call.Allowed ? "danger" : undefined}
      denied={lacks(call)}
      question={`${label} ${describe(call)}?`}
      run={run}
    >
      <p>This writes an intention for the two services. It holds at once.</p>
    </Action>
  );
}

const callColumns: Column<Upstream>[] = [
  { title: "Call", sort: describe, cell: (call) => <strong>{describe(call)}</strong> },
  { title: "Traffic", sort: (call) => Number(call.Allowed), cell: (call) => <Badge status={call.Allowed ? "allowed" : "refused"} /> },
  {
    title: "Decided by",
    minor: true,
    cell: (call) => (call.Intention ? `the intention ${describe(call.Intention)}` : <span class="muted">the default</span>),
  },
  { title: "Job", minor: true, cell: (call) => <a href={to.job(call.Source.Namespace, call.JobID)}>{call.JobID}</a> },
  { title: "", end: true, cell: (call) => <Switch call={call} /> },
];

const intentionColumns: Column<Intention>[] = [
  { title: "Call", cell: (intention) => <strong>{describe(intention)}</strong> },
  { title: "Action", cell: (intention) => <Badge status={intention.Action} /> },
  { title: "Description", minor: true, cell: (intention) => intention.Description },
  {
    title: "",
    end: true,
    cell: (intention) => (
      <Action
        label="Delete"
        icon={Trash2}
        kind="danger"
        denied={lacks(intention)}
        question={`Delete ${describe(intention)}?`}
        run={() => remove(pathOf(intention)).then(() => "Deleted the intention.")}
      >
        <p>A wider intention, or else the default, then decides these calls.</p>
      </Action>
    ),
  },
];

function Calls({ mesh }: { mesh: MeshStatus }): JSX.Element {
  const calls = mesh.Upstreams ?? [];
  if (calls.length === 0 && !mesh.Services?.length) {
    return (
      <Card>
        <Empty icon={Network} title="No service is in the mesh">
          Give a service <code>{"connect { sidecar_service {} }"}</code>, and name it as an upstream of another.
        </Empty>
      </Card>
    );
  }
  const legend = (
    <>
      <span class="stroke good">allowed</span>
      <span class="stroke bad">refused</span>
    </>
  );
  return (
    <>
      <Card title="Who calls whom" aside={legend}>
        {calls.length > mostDrawn ? (
          <p class="padded muted">There are too many calls to draw. The table has them all.</p>
        ) : (
          <MeshGraph mesh={mesh} />
        )}
      </Card>
      <Card title="Calls that jobs declare">
        <Table
          rows={calls}
          columns={callColumns}
          id={(call) => call.JobID + describe(call)}
          empty={<p class="padded muted">No job names an upstream.</p>}
          main
        />
      </Card>
    </>
  );
}

export function Mesh(): JSX.Element {
  const mesh = useQuery<MeshStatus>("mesh/status?namespace=*&stale", {
    topics: ["Service", "Job"],
    every: 5000,
    denied: rights().lacksIn("*", "read-job"),
  });
  const intentions = useQuery<Intention[]>("mesh/intentions?stale", { every: 5000, denied: rights().lacksFor("Intentions", "read") }).data;
  return (
    <Page title="Mesh" summary={mesh.data && `A call that no intention covers is ${mesh.data.DefaultAllow ? "allowed" : "refused"}.`}>
      <Loaded query={mesh}>{(found) => <Calls mesh={found} />}</Loaded>
      {!!intentions?.length && (
        <Card title="Intentions">
          <Table rows={intentions} columns={intentionColumns} id={describe} empty={null} />
        </Card>
      )}
    </Page>
  );
}
