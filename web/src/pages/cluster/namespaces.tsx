import type { JSX } from "preact";
import { url } from "../../api/client";
import type { Namespace } from "../../api/cluster";
import { useJobs, useNamespaces } from "../../api/reads";
import { rights } from "../../api/session";
import { count } from "../../lib/format";
import { Page } from "../../parts/basics";
import { Field } from "../../parts/form";
import { Buttons, Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";
import { useQuotas } from "./quotas";

const pathOf = (name: string): string => url`namespace/${name}`;

function QuotaField({ chosen }: { chosen: string }): JSX.Element {
  const quotas = useQuotas().data?.map((quota) => quota.Name) ?? [];
  return (
    <Field label="Quota">
      <select name="quota">
        {[...new Set([chosen, "", ...quotas])].map((name) => (
          <option key={name} value={name}>
            {name || "none"}
          </option>
        ))}
      </select>
    </Field>
  );
}

function EditNamespace({ of }: { of?: Namespace }): JSX.Element {
  return (
    <Edit noun="namespace" of={of} denied={rights().lacksManagement()} path={pathOf} changes={({ field }) => ({ Quota: field("quota") })}>
      <QuotaField chosen={of?.Quota ?? ""} />
    </Edit>
  );
}

export function Namespaces(): JSX.Element {
  const jobs = useJobs().data;
  const jobsIn = ({ Name }: Namespace): string =>
    jobs && !rights().lacksIn(Name, "list-jobs", "read-job") ? count(jobs.filter((job) => job.Namespace === Name).length) : "–";
  const columns: Column<Namespace>[] = [
    {
      title: "Name",
      sort: (n) => n.Name,
      cell: (n) => <Named name={n.Name} description={n.Description} href={url`/ui/jobs?namespace=${n.Name}`} />,
    },
    { title: "Quota", minor: true, cell: (n) => n.Quota && <a href={url`/ui/quotas?search=${n.Quota}`}>{n.Quota}</a> },
    { title: "Jobs", minor: true, end: true, cell: jobsIn },
    {
      title: "",
      end: true,
      cell: (n) => (
        <Buttons>
          <EditNamespace of={n} />
          <Delete
            name={n.Name}
            path={pathOf(n.Name)}
            index={n.ModifyIndex}
            denied={n.Name === "default" ? "It is built in." : rights().lacksManagement()}
          >
            The servers refuse while it has jobs that run, variables or volumes, and say which.
          </Delete>
        </Buttons>
      ),
    },
  ];
  return (
    <Page title="Namespaces" summary="Each keeps one team’s jobs, variables and services apart." actions={<EditNamespace />}>
      <Listing
        query={useNamespaces()}
        columns={columns}
        id={(n) => n.Name}
        text={(n) => `${n.Name} ${n.Description}`}
        empty={<p class="padded muted">Your token has a right in none.</p>}
        main
      />
    </Page>
  );
}
