import { Network, Plus, ShieldCheck, ShieldX, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { ifUnchanged, isConflict, url } from "../api/client";
import type { Measurements, Series } from "../api/history";
import { useQuery } from "../api/query";
import type { Denial } from "../api/rights";
import { rights } from "../api/session";
import type { Intention, MeshName, MeshStatus, Upstream } from "../api/types";
import type { Arrow, Box } from "../heavy/graph";
import { distinct, found, qualified, rate } from "../lib/format";
import { to, useParams } from "../lib/links";
import { Action, type Attempt } from "../parts/action";
import { Badge, Card, Empty, Loaded, Page } from "../parts/basics";
import { Field } from "../parts/form";
import { Graph } from "../parts/lazy";
import { NoMatch, SearchBox, Table, type Column } from "../parts/table";
import { Gaps, rateOf, useTraffic } from "../parts/usage";

type Ends = Pick<Intention, "Source" | "Destination">;

/** A call that a job declares, or that was measured, or both. */
interface Call extends Ends {
  declared?: Upstream;
  /** It is undefined while the measurements are not known. */
  measured?: Series[];
}

const nameOf = (service: MeshName): string => qualified(service.Namespace, service.Name);
const describe = (call: Ends): string => `${nameOf(call.Source)} → ${nameOf(call.Destination)}`;
const lacks = (call: Ends, capability: "read" | "write" = "write"): Denial =>
  rights().lacksFor("Intentions", capability, nameOf(call.Destination));
const pathOf = ({ Source: from, Destination: into }: Ends): string =>
  url`mesh/intention?source=${from.Namespace}/${from.Name}&destination=${into.Namespace}/${into.Name}`;

function callsOf(mesh: MeshStatus, traffic?: Measurements): Call[] {
  const calls = new Map<string, Call>();
  for (const declared of mesh.Upstreams ?? []) calls.set(describe(declared), { ...declared, declared, measured: traffic && [] });
  for (const series of traffic?.Series ?? []) {
    const Source = { Namespace: series.CallerNamespace ?? "", Name: series.Caller ?? "" };
    const ends = { Source, Destination: { Namespace: series.Namespace ?? "", Name: series.Service ?? "" } };
    const call = calls.get(describe(ends)) ?? ends;
    calls.set(describe(ends), { ...call, measured: [...(calls.get(describe(ends))?.measured ?? []), series] });
  }
  return [...calls.values()];
}

const verdictOf = ({ declared }: Call): string => (!declared ? "not declared" : declared.Allowed ? "allowed" : "refused");

function Switch({ call }: { call: Upstream }): JSX.Element {
  const [label, action, icon] = call.Allowed ? ["Refuse", "deny", ShieldX] : ["Allow", "allow", ShieldCheck];
  const own = call.Intention && describe(call.Intention) === describe(call) ? call.Intention : undefined;
  async function run({ put }: Attempt): Promise<string> {
    await put(ifUnchanged(pathOf(call), own?.ModifyIndex ?? 0), { Action: action, Description: own?.Description });
    return `${describe(call)} is ${call.Allowed ? "refused" : "allowed"}.`;
  }
  return (
    <Action
      label={label}
      icon={icon}
      kind={call.Allowed ? "danger" : undefined}
      denied={lacks(call)}
      question={`${label} ${describe(call)}?`}
      run={run}
    >
      <p>This {own ? "changes the" : "writes an"} intention for the two services. It holds at once.</p>
    </Action>
  );
}

function decider({ declared }: Call): JSX.Element | string {
  if (declared?.Intention) return `the intention ${describe(declared.Intention)}`;
  return (
    <span class="muted">{!declared ? "–" : lacks(declared, "read") ? "not known: your token lacks intention:read" : "the default"}</span>
  );
}

const figure = (title: string, metric: string): Column<Call> => ({
  title,
  minor: true,
  end: true,
  sort: (call) => rateOf(call.measured ?? [], metric),
  cell: (call) => (call.measured ? rate(rateOf(call.measured, metric)) : "–"),
});

const callColumns: Column<Call>[] = [
  { title: "Call", sort: describe, cell: (call) => <span class="name">{describe(call)}</span> },
  { title: "Traffic", sort: verdictOf, cell: (call) => <Badge status={verdictOf(call)} /> },
  figure("Connections", "Connections"),
  figure("Refusals", "Refusals"),
  figure("Not reached", "Errors"),
  { title: "Decided by", minor: true, cell: decider },
  {
    title: "Job",
    minor: true,
    cell: ({ declared }) => declared && <a href={to.job(declared.Source.Namespace, declared.JobID)}>{declared.JobID}</a>,
  },
  { title: "", end: true, cell: ({ declared }) => declared && <Switch call={declared} /> },
];

const intentionColumns: Column<Intention>[] = [
  {
    title: "Call",
    cell: (intention) => [<span class="name">{describe(intention)}</span>, <small class="block">{intention.Description}</small>],
  },
  { title: "Calls are", cell: (intention) => <Badge status={intention.Action === "allow" ? "allowed" : "refused"} /> },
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
        run={({ remove }) => remove(ifUnchanged(pathOf(intention), intention.ModifyIndex)).then(() => "Deleted the intention.")}
      >
        <p>A wider intention, or else the default, then decides these calls.</p>
      </Action>
    ),
  },
];

function AddIntention({ names }: { names: string[] }): JSX.Element {
  async function run({ field, put }: Attempt): Promise<string> {
    const path = url`mesh/intention?source=${field("source").trim()}&destination=${field("destination").trim()}`;
    await put(ifUnchanged(path, 0), { Action: field("action"), Description: field("description") }).catch((error: unknown) => {
      throw isConflict(error) ? new Error("There is an intention for these two already. Change or delete that one.") : error;
    });
    return "Added the intention.";
  }
  return (
    <Action
      label="Add an intention"
      answer="Add"
      icon={Plus}
      kind="primary"
      denied={rights().lacksFor("Intentions", "write")}
      question="Add an intention"
      run={run}
    >
      <Field label="From" hint="A service, NAMESPACE/SERVICE, or * for any.">
        <input name="source" list="mesh-names" required />
      </Field>
      <Field label="To">
        <input name="destination" list="mesh-names" required />
      </Field>
      <datalist id="mesh-names">
        {names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Field label="Calls are">
        <select name="action">
          <option value="allow">allowed</option>
          <option value="deny">refused</option>
        </select>
      </Field>
      <Field label="Description (optional)">
        <input name="description" />
      </Field>
    </Action>
  );
}

function boxesOf(mesh: MeshStatus, calls: Call[], idle: MeshName[]): Box[] {
  const listed = new Map(mesh.Services?.map((service) => [nameOf(service), service]));
  const named = new Map(
    [...calls.flatMap((call) => [call.Source, call.Destination]), ...idle].map((service) => [nameOf(service), service]),
  );
  return [...named].map(([id, { Namespace, Name }]): Box => {
    const box = { id, name: id, href: to.service(Namespace, Name) };
    const { Healthy = 0, Instances = 0 } = listed.get(id) ?? {};
    const called = calls.find((call) => call.declared && nameOf(call.Destination) === id)?.declared;
    if (Instances > 0)
      return { ...box, note: `${Healthy} of ${Instances} healthy`, tone: Healthy === 0 ? "bad" : Healthy < Instances ? "warn" : "good" };
    // A service that only calls others has no port, and so no instance. One of another team is counted, but not listed.
    if (!called) return { ...box, note: "only calls", tone: "quiet" };
    return called.Healthy > 0
      ? { ...box, note: `${called.Healthy} healthy`, tone: "good" }
      : { ...box, note: "no healthy instance", tone: "bad" };
  });
}

function arrowOf(call: Call): Arrow {
  const [made = 0, refused = 0] = ["Connections", "Refusals"].map((metric) => rateOf(call.measured ?? [], metric));
  const label = refused > 0 ? `${rate(refused)} refused` : made > 0 ? rate(made) : undefined;
  const tone = call.declared ? (call.declared.Allowed ? "good" : "bad") : refused > 0 ? "bad" : "quiet";
  return { from: nameOf(call.Source), to: nameOf(call.Destination), tone, label, title: `${describe(call)}: ${verdictOf(call)}` };
}

function Calls({ mesh }: { mesh: MeshStatus }): JSX.Element {
  const [{ search = "" }] = useParams();
  const traffic = useTraffic("mesh");
  const all = callsOf(mesh, traffic.error ? undefined : traffic.data);
  if (all.length === 0 && !mesh.Services?.length) {
    return (
      <Card>
        <Empty icon={Network} title="No service is in the mesh">
          Give a service <code>{"connect { sidecar_service {} }"}</code>, and name it as an upstream of another.
        </Empty>
      </Card>
    );
  }
  const calls = all.filter((call) => found(search, describe(call)));
  const boxes = boxesOf(mesh, calls, mesh.Services?.filter((service) => found(search, nameOf(service))) ?? []);
  const legend = (
    <>
      <SearchBox label="Search services" />
      <span class="stroke good">allowed</span>
      <span class="stroke bad">refused</span>
    </>
  );
  return (
    <>
      <Card title="Who calls whom" aside={legend}>
        <Gaps measured={traffic.data} />
        {boxes.length > 0 ? <Graph label="Which services call which" boxes={boxes} arrows={calls.map(arrowOf)} /> : <NoMatch />}
      </Card>
      <Card title="Calls, with the last minute’s rates">
        <Table
          rows={calls}
          columns={callColumns}
          id={describe}
          empty={<p class="padded muted">No call is declared, and none was measured.</p>}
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
  const names = distinct([...(mesh.data?.Services ?? []), ...(mesh.data?.Upstreams?.map((call) => call.Source) ?? [])].map(nameOf));
  return (
    <Page
      title="Mesh"
      summary={mesh.data && `A call that no intention covers is ${mesh.data.DefaultAllow ? "allowed" : "refused"}.`}
      actions={<AddIntention names={names} />}
    >
      <Loaded query={mesh}>{(found) => <Calls mesh={found} />}</Loaded>
      {!!intentions?.length && (
        <Card title="Intentions">
          <Table rows={intentions} columns={intentionColumns} id={describe} empty={null} />
        </Card>
      )}
    </Page>
  );
}
