import { Gauge } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../../api/client";
import type { Quota, QuotaLimit, QuotaUsage } from "../../api/cluster";
import { useQuery, type Query } from "../../api/query";
import { useInUse, useNamespaces } from "../../api/reads";
import { rights } from "../../api/session";
import type { Attempt } from "../../parts/action";
import { Empty, Page, Tags } from "../../parts/basics";
import { Buttons, Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";
import { LimitFields, Limits, typedLimits } from "./limits";

export const useQuotas = (): Query<Quota[]> => useQuery("quotas?stale", { every: 5000 });

const pathOf = (name: string): string => url`quota/${name}`;

const limitIn = (region: string, limits?: QuotaLimit[] | null): QuotaLimit | undefined => limits?.find((limit) => limit.Region === region);

function EditQuota({ of, region }: { of?: Quota; region: string }): JSX.Element {
  const own = limitIn(region, of?.Limits);
  function changes(attempt: Attempt): object {
    const limit = { ...own, Region: region, RegionLimit: typedLimits(attempt) };
    return { Limits: own ? of?.Limits?.map((each) => (each === own ? limit : each)) : [...(of?.Limits ?? []), limit] };
  }
  return (
    <Edit noun="quota" of={of} denied={rights().lacksOn("Quota", "write")} path={pathOf} changes={changes}>
      <LimitFields of={own?.RegionLimit} region={region} />
    </Edit>
  );
}

export function Quotas(): JSX.Element {
  const region = useInUse()?.Region ?? "";
  const usages = useQuery<QuotaUsage[]>("quota-usages?stale", { topics: ["Allocation"], every: 10_000 }).data;
  const namespaces = useNamespaces().data ?? [];
  const usedOf = (quota: Quota): QuotaLimit | undefined =>
    limitIn(region, Object.values(usages?.find(({ Name }) => Name === quota.Name)?.Used ?? {}));
  const columns: Column<Quota>[] = [
    { title: "Name", sort: (q) => q.Name, cell: (q) => <Named name={q.Name} description={q.Description} /> },
    { title: "Namespaces", minor: true, cell: (q) => <Tags tags={namespaces.filter((n) => n.Quota === q.Name).map((n) => n.Name)} /> },
    { title: "Limits", cell: (q) => <Limits of={limitIn(region, q.Limits)?.RegionLimit} used={usedOf(q)?.RegionLimit} /> },
    {
      title: "",
      end: true,
      cell: (q) => (
        <Buttons>
          <EditQuota of={q} region={region} />
          <Delete name={q.Name} path={pathOf(q.Name)} index={q.ModifyIndex} denied={rights().lacksOn("Quota", "write")}>
            The servers refuse while a namespace has it.
          </Delete>
        </Buttons>
      ),
    },
  ];
  const none = (
    <Empty icon={Gauge} title="No quotas">
      A quota bounds what the jobs of some <a href="/ui/namespaces">namespaces</a> may reserve together.
    </Empty>
  );
  const quotas = useQuotas();
  return (
    <Page
      title="Quotas"
      summary="A job that does not fit its namespace’s quota waits for room."
      actions={region && <EditQuota region={region} />}
    >
      <Listing
        query={region ? quotas : {}}
        columns={columns}
        id={(q) => q.Name}
        text={(q) => `${q.Name} ${q.Description}`}
        empty={none}
        main
      />
    </Page>
  );
}
