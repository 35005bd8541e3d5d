// Volumes, on nodes and through CSI, and the plugins of those.
import { HardDrive, Plus } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { url } from "../../api/client";
import type { CSIPlugin, CSIVolume, HostVolume } from "../../api/cluster";
import { useQuery } from "../../api/query";
import { useNamespaceNames, useNodes } from "../../api/reads";
import { rights } from "../../api/session";
import type { AllocationStub } from "../../api/types";
import { bytes, plural, qualified, shortID } from "../../lib/format";
import { parseName, to } from "../../lib/links";
import { Action, type Attempt } from "../../parts/action";
import { AllocationTable } from "../../parts/allocations";
import { Badge, Card, Empty, Facts, Loaded, Notice, Page } from "../../parts/basics";
import { Field } from "../../parts/form";
import { Delete, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";

type Kind = "host" | "csi";

/** The addresses are those that Nomad's CLI prints. */
const linkTo = (kind: Kind, v: HostVolume | CSIVolume): string =>
  url`/ui/storage/volumes/${kind === "host" ? "dynamic" : "csi"}/${v.ID}@${v.Namespace}`;

const size = (n: number): string => (n > 0 ? bytes(n) : "–");

const stateOf = (v: HostVolume | CSIVolume): string => ("State" in v ? v.State : v.Schedulable ? "ready" : "unavailable");

function useNodeLink(): (id: string) => JSX.Element {
  const nodes = useNodes().data;
  return (id) => <a href={to.node(id)}>{nodes?.find((node) => node.ID === id)?.Name ?? shortID(id)}</a>;
}

const csiColumns: Column<CSIVolume>[] = [
  { title: "Volume", sort: (v) => v.ID, cell: (v) => <Named name={qualified(v.Namespace, v.ID)} href={linkTo("csi", v)} /> },
  { title: "Status", sort: stateOf, cell: (v) => <Badge status={stateOf(v)} /> },
  { title: "Plugin", minor: true, sort: (v) => v.PluginID, cell: (v) => v.PluginID },
  { title: "Used by", minor: true, cell: (v) => `${plural(v.CurrentWriters, "writer")}, ${plural(v.CurrentReaders, "reader")}` },
  { title: "Size", end: true, sort: (v) => v.Capacity, cell: (v) => size(v.Capacity) },
];

function pluginState(p: CSIPlugin): string {
  if (p.NodesHealthy === 0 || (p.ControllerRequired && p.ControllersHealthy === 0)) return "unhealthy";
  return p.NodesHealthy < p.NodesExpected || p.ControllersHealthy < p.ControllersExpected ? "degraded" : "healthy";
}

const pluginColumns: Column<CSIPlugin>[] = [
  { title: "Plugin", cell: (p) => <Named name={p.ID} description={p.Provider} /> },
  { title: "Status", cell: (p) => <Badge status={pluginState(p)} /> },
  {
    title: "Controllers",
    minor: true,
    end: true,
    cell: (p) => (p.ControllerRequired ? `${p.ControllersHealthy}/${p.ControllersExpected}` : "needs none"),
  },
  { title: "Nodes", end: true, cell: (p) => `${p.NodesHealthy}/${p.NodesExpected}` },
];

function VolumeFields(): JSX.Element {
  const nodes = useNodes().data?.filter((node) => node.Status === "ready") ?? [];
  const namespaces = useNamespaceNames().filter((name) => !rights().lacksIn(name, "host-volume-create"));
  return (
    <>
      <Field label="Name" hint="A job asks for it by this name, as the source of a volume block.">
        <input name="name" required />
      </Field>
      <Field label="Namespace">
        <select name="namespace" required>
          {namespaces.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Node">
        <select name="node">
          <option value="">any that has the plugin</option>
          {nodes.map((node) => (
            <option key={node.ID} value={node.ID}>
              {node.Name}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Plugin" hint="mkdir makes a plain folder.">
        <input name="plugin" required defaultValue="mkdir" />
      </Field>
      <Field label="Size in MiB (optional)" hint="It counts against a quota. mkdir neither reserves nor limits it.">
        <input name="size" type="number" min={1} />
      </Field>
    </>
  );
}

function NewVolume(): JSX.Element {
  const { route } = useLocation();
  async function run({ field, put }: Attempt): Promise<string> {
    const asked = Number(field("size")) * 2 ** 20;
    const { Volume, Warnings } = await put<{ Volume: HostVolume; Warnings: string }>(
      url`volume/host/create?namespace=${field("namespace")}`,
      {
        Volume: {
          Name: field("name").trim(),
          NodeID: field("node"),
          PluginID: field("plugin").trim(),
          RequestedCapacityMinBytes: asked,
          RequestedCapacityMaxBytes: asked,
        },
      },
    );
    route(linkTo("host", Volume));
    return `Made ${Volume.Name}.${Warnings && ` Note that ${Warnings}.`}`;
  }
  const denied = rights().lacksIn("*", "host-volume-create");
  return (
    <Action label="New volume" answer="Save" icon={Plus} kind="primary" denied={denied} question="New volume on a node" run={run}>
      <VolumeFields />
    </Action>
  );
}

function Volumes(): JSX.Element {
  const nodeLink = useNodeLink();
  const every = 5000;
  const host = useQuery<HostVolume[]>("volumes?type=host&namespace=*&stale", { every, denied: rights().lacksIn("*", "host-volume-read") });
  const csi = useQuery<CSIVolume[]>("volumes?type=csi&namespace=*&stale", {
    every,
    denied: rights().lacksIn("*", "csi-list-volume", "csi-read-volume"),
  });
  const plugins = useQuery<CSIPlugin[]>("plugins?type=csi&stale", {
    every,
    denied: rights().lacksOn("Plugin", "list") && rights().lacksOn("Plugin", "read"),
  });
  const hostColumns: Column<HostVolume>[] = [
    { title: "Volume", sort: (v) => v.Name, cell: (v) => <Named name={qualified(v.Namespace, v.Name)} href={linkTo("host", v)} /> },
    { title: "Status", sort: stateOf, cell: (v) => <Badge status={stateOf(v)} /> },
    { title: "Node", cell: (v) => nodeLink(v.NodeID) },
    { title: "Path", minor: true, cell: (v) => <span class="mono muted clipped">{v.HostPath}</span> },
    { title: "Size", minor: true, end: true, sort: (v) => v.CapacityBytes, cell: (v) => size(v.CapacityBytes) },
  ];
  const none = (
    <Empty icon={HardDrive} title="No volumes were made">
      A volume keeps a job’s data on one node. Those in a node’s configuration are on that node’s page.
    </Empty>
  );
  return (
    <Page title="Volumes" actions={<NewVolume />}>
      {(!!host.data?.length || !csi.data?.length) && (
        <Listing
          title="On nodes"
          query={host}
          columns={hostColumns}
          id={(v) => v.ID}
          text={(v) => `${v.Namespace}/${v.Name} ${v.ID}`}
          empty={none}
        />
      )}
      {!!csi.data?.length && (
        <Listing
          title="Through CSI"
          query={csi}
          columns={csiColumns}
          id={(v) => linkTo("csi", v)}
          text={(v) => `${v.Namespace}/${v.ID} ${v.Name}`}
          empty={null}
        />
      )}
      {!!plugins.data?.length && <Listing title="CSI plugins" query={plugins} columns={pluginColumns} id={(p) => p.ID} empty={null} />}
    </Page>
  );
}

function Volume({ kind, id, namespace }: { kind: Kind; id: string; namespace: string }): JSX.Element {
  const nodeLink = useNodeLink();
  const path = url`volume/${kind}/${id}?namespace=${namespace}`;
  const query = useQuery<(HostVolume | CSIVolume) & { Allocations: AllocationStub[] | null }>(`${path}&stale`, { every: 5000 });
  const v = query.data;
  const { route } = useLocation();
  const factsOf = (v: HostVolume | CSIVolume): [string, ComponentChildren][] =>
    "State" in v
      ? [
          ["Node", nodeLink(v.NodeID)],
          ["Path", <span class="mono">{v.HostPath}</span>],
          ["Size", size(v.CapacityBytes)],
        ]
      : [
          ["External ID", v.ExternalID],
          ["Size", size(v.Capacity)],
          ["Access", v.AccessMode],
          [
            "Nodes",
            v.Attachments?.map((a) => (
              <div key={a.NodeID} class="row">
                {nodeLink(a.NodeID)} <Badge status={a.State} />
                {a.Trouble && <small class="block">{a.Trouble}</small>}
              </div>
            )),
          ],
        ];
  const actions = v && "State" in v && (
    <Delete name={v.Name} path={path} denied={rights().lacksIn(v.Namespace, "host-volume-delete")} then={() => route("/ui/storage")}>
      {v.PluginID ? "Its data is deleted from the node, for good." : "It is forgotten, and its folder stays on the node."} The servers
      refuse while an allocation uses it.
    </Delete>
  );
  return (
    <Page title={v?.Name ?? id} trail={[["Volumes", "/ui/storage"]]} status={v && <Badge status={stateOf(v)} />} actions={actions}>
      {v && "Schedulable" in v && !v.Schedulable && (
        <Notice tone="warn">Its plugin {v.PluginID} is not healthy, or it is being deleted. No new allocation can use it.</Notice>
      )}
      <Loaded query={query}>
        {(volume) => (
          <div class="columns">
            <Card title="Used by">
              <AllocationTable
                allocations={volume.Allocations ?? []}
                of="node"
                empty={<p class="padded muted">No allocation uses it.</p>}
              />
            </Card>
            <Card title="Details" padded>
              <Facts
                facts={[
                  ["ID", <span class="mono">{volume.ID}</span>],
                  ["Namespace", volume.Namespace],
                  ["Plugin", volume.PluginID],
                  ...factsOf(volume),
                ]}
              />
            </Card>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

export function Storage({ rest }: { rest: string }): JSX.Element {
  const [, kind, named] = /^volumes\/(dynamic|csi)\/(.+)$/.exec(rest) ?? [];
  if (!named) return <Volumes />;
  const { name, namespace } = parseName(named);
  return <Volume kind={kind === "csi" ? "csi" : "host"} id={name} namespace={namespace} />;
}
