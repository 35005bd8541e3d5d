import { Users } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../../api/client";
import type { Role } from "../../api/types";
import type { Attempt } from "../../parts/action";
import { Empty, Tags } from "../../parts/basics";
import { Ticks } from "../../parts/form";
import { Buttons, Delete, Edit, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";
import { HoldersOfRole, policiesOf, useRoles } from "./holders";
import { usePolicies } from "./policies";

export function PolicyTicks({ ticked }: { ticked?: string[] }): JSX.Element {
  return <Ticks label="Policies" name="policies" options={usePolicies().data?.map(({ Name }) => Name) ?? []} ticked={ticked} />;
}

function EditRole({ of }: { of?: Role }): JSX.Element {
  const changes = ({ ticked }: Attempt): object => ({ Policies: ticked("policies").map((Name) => ({ Name })) });
  return (
    <Edit noun="role" hasID of={of} denied={undefined} path={() => (of ? url`acl/role/${of.ID}` : "acl/role")} changes={changes}>
      <PolicyTicks ticked={policiesOf(of)} />
    </Edit>
  );
}

export const NewRole = (): JSX.Element => <EditRole />;

const columns: Column<Role>[] = [
  { title: "Name", sort: (role) => role.Name, cell: (role) => <Named name={role.Name} description={role.Description} /> },
  { title: "Policies", cell: (role) => <Tags tags={policiesOf(role)} /> },
  {
    title: "",
    end: true,
    cell: (role) => (
      <Buttons>
        <EditRole of={role} />
        <Delete
          name={role.Name}
          path={url`acl/role/${role.ID}`}
          index={role.ModifyIndex}
          denied={undefined}
          affected={<HoldersOfRole role={role} />}
        >
          Tokens that have it lose its policies at once.
        </Delete>
      </Buttons>
    ),
  },
];

export function Roles(): JSX.Element {
  const none = (
    <Empty icon={Users} title="No roles yet">
      A role gives several policies one name, which tokens and single sign-on can then use.
    </Empty>
  );
  return (
    <Listing
      query={useRoles()}
      columns={columns}
      id={(role) => role.ID}
      text={(role) => `${role.Name} ${role.Description}`}
      empty={none}
      main
    />
  );
}
