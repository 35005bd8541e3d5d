// Who would lose something if a policy or a role were deleted.
import type { JSX } from "preact";
import { useQuery, type Query } from "../../api/query";
import type { Role, Token } from "../../api/types";
import { plural, shortID } from "../../lib/format";
import { Loaded } from "../../parts/basics";

export const useTokens = (): Query<Token[]> => useQuery("acl/tokens?stale", { every: 5000 });

export const useRoles = (): Query<Role[]> => useQuery("acl/roles?stale", { every: 5000 });

export const policiesOf = (role?: Role): string[] => role?.Policies?.map(({ Name }) => Name) ?? [];

export const nameOf = (token: Token): string => token.Name || shortID(token.AccessorID);

const mostNamed = 20;

function Names({ noun, names }: { noun: string; names: string[] }): JSX.Element {
  const others = names.length > mostNamed ? `, and ${plural(names.length - mostNamed, "other")}` : "";
  if (names.length === 0) return <p>No {noun} has it.</p>;
  return (
    <p>
      {plural(names.length, `${noun} has`, `${noun}s have`)} it: <strong>{names.slice(0, mostNamed).join(", ")}</strong>
      {others}.
    </p>
  );
}

const hasOneOf = (token: Token, roles: Role[]): boolean => !!token.Roles?.some(({ ID }) => roles.some((role) => role.ID === ID));

function TokensThat({ have }: { have: (token: Token) => boolean }): JSX.Element {
  return <Loaded query={useTokens()}>{(tokens) => <Names noun="token" names={tokens.filter(have).map(nameOf)} />}</Loaded>;
}

export const HoldersOfRole = ({ role }: { role: Role }): JSX.Element => <TokensThat have={(token) => hasOneOf(token, [role])} />;

export function HoldersOfPolicy({ name }: { name: string }): JSX.Element {
  function list(all: Role[]): JSX.Element {
    const roles = all.filter((role) => policiesOf(role).includes(name));
    return (
      <>
        <TokensThat have={(token) => !!token.Policies?.includes(name) || hasOneOf(token, roles)} />
        {roles.length > 0 && <Names noun="role" names={roles.map((role) => role.Name)} />}
      </>
    );
  }
  return <Loaded query={useRoles()}>{list}</Loaded>;
}
