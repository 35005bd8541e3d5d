import { Gauge } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../../api/client";
import type { Quota, QuotaLimit, QuotaUsage } from "../../api/cluster";
import { useQuery, type Query } from "../../api/query";
import { useInUse, useNamespaces } from "../../api/reads";
import { rights } from "../../api/session";
import { mebibytes, megahertz } from "../../lib/format";
import type { Attempt } from "../../parts/action";
import { Empty, Page, Share, Tags } from "../../parts/basics";
import { Field } from "../../parts/form";
import { Buttons, Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";

export const useQuotas = (): Query<Quota[]> => useQuery("quotas?stale", { every: 5000 });

const pathOf = (name: string): string => url`quota/${name}`;

const limitIn = (region: string, limits?: QuotaLimit[] | null): QuotaLimit | undefined => limits?.find((limit) => limit.Region === region);

const dimensions = [
  ["CPU", "CPU", "MHz", megahertz],
  ["MemoryMB", "Memory", "MiB", mebibytes],
] as const;

function EditQuota({ of, region }: { of?: Quota; region: string }): JSX.Element {
  const own = limitIn(region, of?.Limits);
  function changes({ field }: Attempt): object {
    const typed = Object.fromEntries(dimensions.map(([key]) => [key, Number(field(key))]));
    const limit = { ...own, Region: region, RegionLimit: { ...own?.RegionLimit, ...typed } };
    return { Limits: own ? of?.Limits?.map((each) => (each === own ? limit : each)) : [...(of?.Limits ?? []), limit] };
  }
  return (
    <Edit noun="quota" of={of} denied={rights().lacksOn("Quota", "write")} path={pathOf} changes={changes}>
      {dimensions.map(([key, title, unit]) => (
        <Field key={key} label={`${title} in region ${region}, in ${unit}`} hint="0 is no limit, and -1 allows none.">
          <input name={key} type="number" min={-1} required defaultValue={String(own?.RegionLimit?.[key] ?? 0)} />
        </Field>
      ))}
    </Edit>
  );
}

export function Quotas(): JSX.Element {
  const region = useInUse()?.Region ?? "";
  const usages = useQuery<QuotaUsage[]>("quota-usages?stale", { topics: ["Allocation"], every: 10_000 }).data;
  const namespaces = useNamespaces().data ?? [];
  const shares = dimensions.map(([key, title, , unit]): Column<Quota> => {
    function cell(quota: Quota): JSX.Element | string {
      const usage = usages?.find(({ Name }) => Name === quota.Name);
      const used = limitIn(region, Object.values(usage?.Used ?? {}))?.RegionLimit?.[key] ?? 0;
      const limit = limitIn(region, quota.Limits)?.RegionLimit?.[key] ?? 0;
      if (limit <= 0) return limit < 0 ? "none allowed" : "no limit";
      return usage ? <Share used={used} total={limit} unit={unit} /> : `up to ${unit(limit)}`;
    }
    return { title, cell, minor: key === "CPU" };
  });
  const columns: Column<Quota>[] = [
    { title: "Name", sort: (q) => q.Name, cell: (q) => <Named name={q.Name} description={q.Description} /> },
    { title: "Namespaces", minor: true, cell: (q) => <Tags tags={namespaces.filter((n) => n.Quota === q.Name).map((n) => n.Name)} /> },
    ...shares,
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
      summary={["Limits of cores, devices, pools and storage show in ", <code>caravan quota status</code>]}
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
