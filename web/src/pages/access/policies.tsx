import { ScrollText } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { url } from "../../api/client";
import { useQuery, type Query } from "../../api/query";
import type { Policy } from "../../api/types";
import { Card, Empty, Loaded, Page } from "../../parts/basics";
import { Field } from "../../parts/form";
import { Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";
import { Grants } from "./grants";
import { HoldersOfPolicy } from "./holders";

type Stub = Omit<Policy, "Rules" | "RulesJSON">;

export const usePolicies = (): Query<Stub[]> => useQuery("acl/policies?stale", { every: 5000 });

export const policyPath = (name: string): string => url`acl/policy/${name}`;

const example = `namespace "default" {
  policy = "read"
}
`;

export function EditPolicy({ of }: { of?: Policy }): JSX.Element {
  return (
    <Edit noun="policy" of={of} denied={undefined} path={policyPath} changes={({ field }) => ({ Rules: field("rules") })}>
      <Field label="Rules" hint="They hold at once, for every token and role that has the policy.">
        <textarea name="rules" rows={14} required spellcheck={false} defaultValue={of?.Rules ?? example} />
      </Field>
    </Edit>
  );
}

const columns: Column<Stub>[] = [
  {
    title: "Name",
    sort: (p) => p.Name,
    cell: (p) => <Named name={p.Name} description={p.Description} href={url`/ui/administration/policies/${p.Name}`} />,
  },
];

export function Policies(): JSX.Element {
  const none = (
    <Empty icon={ScrollText} title="No policies yet">
      Until there is one, only management tokens can do anything.
    </Empty>
  );
  return (
    <Listing query={usePolicies()} columns={columns} id={(p) => p.Name} text={(p) => `${p.Name} ${p.Description}`} empty={none} main />
  );
}

export function PolicyPage({ name }: { name: string }): JSX.Element {
  const { route } = useLocation();
  const list = "/ui/administration/policies";
  const query = useQuery<Policy>(policyPath(name), { every: 5000 });
  const actions = query.data && (
    <>
      <EditPolicy of={query.data} />
      <Delete
        name={name}
        path={policyPath(name)}
        index={query.data.ModifyIndex}
        denied={undefined}
        then={() => route(list)}
        affected={<HoldersOfPolicy name={name} />}
      >
        Tokens and roles that have it lose its rights at once.
      </Delete>
    </>
  );
  return (
    <Page title={name} trail={[["Policies", list]]} summary={query.data?.Description} actions={actions}>
      <Loaded query={query}>
        {(policy) => (
          <div class="columns even">
            <Card title="What it allows">
              <Grants policies={[policy]} />
            </Card>
            <Card title="Rules">
              <pre class="file" tabIndex={0}>
                {policy.Rules.trim()}
              </pre>
            </Card>
          </div>
        )}
      </Loaded>
    </Page>
  );
}
