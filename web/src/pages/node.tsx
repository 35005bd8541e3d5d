import { Ban, CircleCheck, LogOut, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { ifUnchanged, url } from "../api/client";
import { useQuery } from "../api/query";
import { rights } from "../api/session";
import type { Allocation, HostStats, Node, NodeUsage } from "../api/types";
import { bytes, found, milliseconds, plural } from "../lib/format";
import { useParams } from "../lib/links";
import { isOver, nodeState } from "../lib/state";
import { Action, type Attempt, type Fields } from "../parts/action";
import { AllocationTable } from "../parts/allocations";
import { Badge, Bar, Card, Facts, Loaded, Notice, Page, Time, Timeline } from "../parts/basics";
import { Capacity } from "../parts/capacity";
import { devicesOf, DeviceTable } from "../parts/devices";
import { Field, Tick } from "../parts/form";
import { ByID } from "../parts/named";
import { Relocations, shownRelocations } from "../parts/plan";
import { NoMatch, SearchBox } from "../parts/table";
import { Usage } from "../parts/usage";

const minute = 60e9;
const deadlines = { "In an hour": 60 * minute, "In 10 minutes": 10 * minute, "In 4 hours": 240 * minute, Never: 0, "At once": -1 };

function Actions({ node }: { node: Node }): JSX.Element {
  const denied = rights().lacksOn("Node", "write");
  const eligible = node.SchedulingEligibility === "eligible";
  async function change({ put }: Attempt, what: string, body: object, news: string): Promise<string> {
    await put(ifUnchanged(url`node/${node.ID}/${what}`, node.ModifyIndex), body);
    return `${node.Name} ${news}.`;
  }
  const specOf = (field: Fields) => ({ Deadline: Number(field("deadline")), IgnoreSystemJobs: field("system") === "on" });
  function preview(field: Fields): JSX.Element {
    const { Deadline, IgnoreSystemJobs } = specOf(field);
    const path = url`node/${node.ID}/drain?force=${Deadline < 0}&no_deadline=${Deadline === 0}&ignore_system=${IgnoreSystemJobs}`;
    return <Relocations key={path} path={path} none={`Nothing${rights().readable()} runs here.`} />;
  }
  if (node.Drain) {
    return (
      <Action
        label="Cancel the drain"
        answer="End the drain"
        icon={Undo2}
        denied={denied}
        question={`Cancel the drain of ${node.Name}?`}
        run={(attempt) => change(attempt, "drain", { DrainSpec: null, MarkEligible: true }, "takes work again")}
      >
        <p>It takes new work again. What has moved does not come back.</p>
      </Action>
    );
  }
  const [Eligibility, news] = eligible ? ["ineligible", "takes no new work"] : ["eligible", "takes work again"];
  return (
    <>
      <Action
        label={`Make ${Eligibility}`}
        icon={eligible ? Ban : CircleCheck}
        denied={denied}
        run={(attempt) => change(attempt, "eligibility", { Eligibility }, news)}
      />
      <Action
        label="Drain"
        icon={LogOut}
        kind="danger"
        denied={denied}
        question={`Drain ${node.Name}?`}
        preview={preview}
        run={(attempt) =>
          change(attempt, "drain", { DrainSpec: specOf(attempt.field), Expected: shownRelocations(attempt.field) }, "is draining")
        }
      >
        <p>It takes no new work. What would become of its allocations is listed below.</p>
        <Field label="Stop what is left">
          <select name="deadline">
            {Object.entries(deadlines).map(([label, value]) => (
              <option key={label} value={value}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        <Tick name="system">Leave system jobs running</Tick>
      </Action>
    </>
  );
}

function DrainProgress({ drain, allocations }: { drain: NonNullable<Node["DrainStrategy"]>; allocations: Allocation[] }): JSX.Element {
  const concerned = allocations.filter((a) => !(drain.IgnoreSystemJobs && a.Job?.Type === "system"));
  const gone = concerned.filter((a) => isOver(a) && milliseconds(a.ModifyTime) >= milliseconds(drain.StartedAt)).length;
  const left = concerned.filter((a) => !isOver(a));
  const leaving = left.filter((a) => a.DesiredStatus !== "run" || a.DesiredTransition.Migrate).length;
  const words = `${gone} of ${plural(gone + left.length, "allocation")} gone · ${leaving} leaving · ${left.length - leaving} waiting`;
  return (
    <Card title="Draining" tone="busy" padded>
      <div class="progress">
        <div class="row spread">
          <span>{words}</span>
          <span class="muted">
            {drain.Deadline > 0 ? "What is left is stopped " : "No deadline"}
            {drain.Deadline > 0 && <Time at={drain.ForceDeadline} />}
          </span>
        </div>
        <Bar
          parts={[
            ["good", gone],
            ["busy", leaving],
          ]}
          total={gone + left.length}
          label={words}
        />
      </div>
    </Card>
  );
}

function Resources({ node }: { node: Node }): JSX.Element {
  const usage = useQuery<NodeUsage[]>(url`nodes/usage?prefix=${node.ID}&stale`, { topics: ["Node", "Allocation"] });
  const answers = node.Status === "ready" && !node.Attributes?.["caravan.simulated"];
  const stats = useQuery<HostStats>(answers ? url`client/stats?node_id=${node.ID}` : undefined, { every: 5000 });
  const host = stats.error ? undefined : stats.data;
  const used = host && {
    CPU: host.CPUTicksConsumed,
    Memory: (host.Memory?.Used ?? 0) / 2 ** 20,
    Disk: (host.AllocDirStats?.Used ?? 0) / 2 ** 20,
  };
  return (
    <Card title="Resources" padded>
      <Loaded query={usage}>{([own]) => own && <Capacity allocated={own.Allocated} capacity={own.Capacity} used={used} />}</Loaded>
      {host?.AllocDirStats && <small class="block">Its disk has {bytes(host.AllocDirStats.Available)} really free.</small>}
    </Card>
  );
}

function Attributes({ node }: { node: Node }): JSX.Element {
  const [{ search = "" }] = useParams();
  const named = (prefix: string, values: Node["Meta"]): [string, string][] =>
    Object.entries(values ?? {}).map(([name, value]) => [prefix + name, value]);
  const shown = [...named("meta.", node.Meta), ...named("attr.", node.Attributes)].filter(([name, value]) => found(search, name, value));
  return (
    <Card title="Meta and attributes" aside={<SearchBox label="Search" />}>
      <div class="padded scrolls" tabIndex={0}>
        {shown.length > 0 ? <Facts facts={shown} literal /> : <NoMatch />}
      </div>
    </Card>
  );
}

/** Whether a drain is what closed the node, and not a later request. */
function wasDrained({ LastDrain, Events }: Node): boolean {
  const since = (time: string): boolean => milliseconds(time) >= milliseconds(LastDrain?.UpdatedAt ?? "");
  return LastDrain?.Status === "complete" && !Events?.some((e) => e.Message.includes("marked as ineligible") && since(e.Timestamp));
}

function Body({ node }: { node: Node }): JSX.Element {
  const allocations = useQuery<Allocation[]>(url`node/${node.ID}/allocations?stale`, { topics: ["Allocation"] });
  const attribute = (name: string): string => node.Attributes?.[name] ?? "";
  const volumes = Object.entries(node.HostVolumes ?? {});
  return (
    <>
      {["down", "disconnected"].includes(node.Status) && (
        <Notice>This node has stopped sending heartbeats. See that its agent runs, and can reach a server.</Notice>
      )}
      {node.DrainStrategy && <DrainProgress drain={node.DrainStrategy} allocations={allocations.data ?? []} />}
      {nodeState(node) === "ineligible" && (
        <Notice tone="warn">{wasDrained(node) && "Its drain is complete. "}It takes no new work until you make it eligible.</Notice>
      )}
      <div class="columns">
        <div class="stack">
          <Card title="Allocations">
            <Loaded query={allocations}>{(all) => <AllocationTable allocations={all} of="node" />}</Loaded>
          </Card>
          {devicesOf(node).length > 0 && <DeviceTable title="Devices" nodes={{ data: [node] }} />}
          {!attribute("caravan.simulated") && <Usage of={url`node=${node.ID}&kind=node`} />}
          <Attributes node={node} />
          <Card title="Events" padded>
            <Timeline
              moments={(node.Events ?? []).map((e) => ({
                at: e.Timestamp,
                tone: "quiet",
                title: e.Message,
                source: <span class="tag">{e.Subsystem}</span>,
              }))}
            />
          </Card>
        </div>
        <div class="stack">
          <Resources node={node} />
          <Card title="Details" padded>
            <Facts
              facts={[
                ["ID", <span class="mono">{node.ID}</span>],
                ["Address", node.HTTPAddr && <span class="mono">{node.HTTPAddr}</span>],
                ["Datacenter", node.Datacenter],
                ["Pool", node.NodePool],
                ["Class", node.NodeClass],
                ["System", `${attribute("os.name")} ${attribute("os.version")} ${attribute("cpu.arch")}`.trim()],
                ...volumes.map(([name, { Path, ReadOnly }]): [string, string] => [
                  `Volume ${name}`,
                  Path + (ReadOnly ? " (read-only)" : ""),
                ]),
              ]}
            />
          </Card>
          <Card title="Drivers">
            <ul class="list">
              {Object.entries(node.Drivers ?? {}).map(([name, driver]) => (
                <li key={name}>
                  <div class="row spread">
                    <strong>{name}</strong>
                    <Badge
                      status={node.Status !== "ready" ? "unknown" : driver.Healthy ? "healthy" : driver.Detected ? "unhealthy" : "off"}
                    />
                  </div>
                  {!driver.Healthy && <small>{driver.HealthDescription}</small>}
                </li>
              ))}
            </ul>
          </Card>
        </div>
      </div>
    </>
  );
}

function OneNode({ id }: { id: string }): JSX.Element {
  const query = useQuery<Node>(url`node/${id}?stale`, { topics: ["Node"], key: id, denied: rights().lacksOn("Node", "read") });
  const node = query.data;
  return (
    <Page
      title={node?.Name ?? "Node"}
      trail={[["Nodes", "/ui/clients"]]}
      status={node && <Badge status={nodeState(node)} />}
      actions={node && <Actions node={node} />}
    >
      <Loaded query={query}>{(found) => <Body node={found} />}</Loaded>
    </Page>
  );
}

export const NodePage = ({ rest }: { rest: string }): JSX.Element => (
  <ByID kind="node" id={rest.split("/")[0] ?? ""}>
    {(id) => <OneNode id={id} />}
  </ByID>
);
