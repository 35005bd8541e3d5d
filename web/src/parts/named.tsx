// An object that an address names by the start of its ID, as the CLI prints it.
import { SearchX } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../api/client";
import { useQuery } from "../api/query";
import { Card, Empty, Loaded, Page } from "./basics";

const lists = { allocation: "allocations?namespace=*&task_states=false&", node: "nodes?", evaluation: "evaluations?namespace=*&" };

const wholeID = 36;

interface Props {
  kind: keyof typeof lists;
  id: string;
  /** Whether it is a part of a page, and not a whole one. */
  inline?: boolean;
  children: (id: string) => JSX.Element;
}

export function ByID({ kind, id, inline, children }: Props): JSX.Element {
  const query = useQuery<{ ID: string }[]>(
    id.length === wholeID ? undefined : lists[kind] + url`prefix=${id.toLowerCase()}&per_page=2&stale`,
  );
  const [only, other] = query.data ?? [];
  if (id.length === wholeID || (only && !other)) return children(only?.ID ?? id);
  const card = (
    <Card>
      <Loaded query={query}>
        {() => (
          <Empty icon={SearchX} title={other ? "Several have that ID" : "Not found"}>
            {other
              ? `More than one ${kind}’s ID begins with ${id}. Give more of it.`
              : `No ${kind}’s ID begins with ${id}. It may have been collected, or be in another region.`}
          </Empty>
        )}
      </Loaded>
    </Card>
  );
  return inline ? card : <Page title={id}>{card}</Page>;
}
