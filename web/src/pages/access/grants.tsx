// What some policies allow together.
import type { JSX } from "preact";
import type { Policy } from "../../api/types";
import { distinct } from "../../lib/format";
import { Badge, Tags } from "../../parts/basics";
import { Named } from "../../parts/manage";
import { Table, type Column } from "../../parts/table";

const subjects: Record<keyof Policy["RulesJSON"], string> = {
  Namespaces: "Namespace",
  Jobs: "Job",
  NodePools: "Node pool",
  HostVolumes: "Host volume",
  Keys: "Key",
  Intentions: "Intentions to",
  Sessions: "Sessions of",
  Services: "Service",
  Node: "Nodes",
  Agent: "Agents",
  Operator: "The servers",
  Quota: "Quotas",
  Plugin: "CSI plugins",
};

interface Grant {
  subject: string;
  capabilities: string[];
  policies: string[];
}

function grantsOf(policies: Policy[]): Grant[] {
  const grants = new Map<string, Grant>();
  for (const { Name: policy, RulesJSON } of policies) {
    const add = (subject: string, more: string[] | null): void => {
      const { capabilities = [], policies = [] } = grants.get(subject) ?? {};
      if (more?.length)
        grants.set(subject, { subject, capabilities: distinct([...capabilities, ...more]), policies: distinct([...policies, policy]) });
    };
    for (const kind of Object.keys(subjects) as (keyof typeof subjects)[]) {
      for (const { Namespace, Name = "", Capabilities, Variables } of [RulesJSON[kind] ?? []].flat()) {
        add(`${subjects[kind]} ${Name}${Namespace ? ` in ${Namespace}` : ""}`.trim(), Capabilities);
        for (const rule of Variables?.Paths ?? []) add(`Variable ${rule.PathSpec} in ${Name}`, rule.Capabilities);
      }
    }
  }
  return [...grants.values()].sort((a, b) => a.subject.localeCompare(b.subject));
}

const columns: Column<Grant>[] = [
  { title: "On", cell: (g) => <Named name={g.subject} description={`by ${g.policies.join(", ")}`} /> },
  {
    title: "It may",
    cell: (g) => (g.capabilities.includes("deny") ? <Badge status="nothing" tone="bad" /> : <Tags tags={g.capabilities} />),
  },
];

export function Grants({ policies }: { policies: Policy[] }): JSX.Element {
  const grants = grantsOf(policies);
  return (
    <>
      <Table
        rows={grants}
        columns={columns}
        id={(g) => g.subject}
        empty={<p class="padded muted">No rule allows it anything.</p>}
        pageSize={50}
      />
      {grants.length > 1 && <p class="padded muted">Where several rules fit a name, the closest one alone counts.</p>}
    </>
  );
}
