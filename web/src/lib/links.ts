// The console's addresses. They are those of Nomad's web interface, which its CLI prints.
import { useLocation } from "preact-iso/router";
import { url } from "../api/client";
import { inRegion } from "../api/region";
import type { JobName } from "../api/types";

const job = (namespace: string, id: string, tab = ""): string => inRegion(url`/ui/jobs/${id}@${namespace}` + (tab && `/${tab}`));

/** A tab may have a query. */
export const to = {
  job,
  logsAt: ({ Namespace, ID }: JobName, milliseconds: number): string =>
    job(Namespace, ID, url`logs?at=${new Date(milliseconds).toISOString()}`),
  allocation: (id: string, tab = ""): string => inRegion(url`/ui/allocations/${id}` + (tab && `/${tab}`)),
  node: (id: string): string => inRegion(url`/ui/clients/${id}`),
  service: (namespace: string, name: string): string => inRegion(url`/ui/services/${name}@${namespace}`),
  variable: (namespace: string, path: string): string =>
    inRegion(url`/ui/variables/var/${path}@${namespace}`.replace(/(?<=\w)%2F(?=\w)/g, "/")),
  key: (key: string): string => inRegion(url`/ui/kv/entry?key=${key}`),
  signIn: "/ui/settings/tokens",
};

/** Reads "NAME@NAMESPACE/TAB", or the same with no namespace. A name may hold "/" and "@". */
export function parseName(rest: string, fallback = "default", tabs: string[] = []): { name: string; namespace: string; tab: string } {
  const [, name, namespace, tab] = /^(.+)@([\w-]+)(?:\/([^@]*))?$/s.exec(rest) ?? [];
  if (name && namespace) return { name, namespace, tab: tab ?? "" };
  const last = tabs.find((tab) => rest.endsWith(`/${tab}`)) ?? "";
  return { name: last ? rest.slice(0, -last.length - 1) : rest, namespace: fallback, tab: last };
}

/** State that lives in the address's query, so that a view can be shared. An empty value is left out. */
export function useParams(): [Partial<Record<string, string>>, (changes: Record<string, string>) => void] {
  const { query, route } = useLocation();
  const change = (changes: Record<string, string>): void => {
    const merged = { ...Object.fromEntries(new URLSearchParams(location.search)), page: "", ...changes };
    const search = new URLSearchParams(Object.entries(merged).filter(([, value]) => value)).toString();
    route(location.pathname + (search && `?${search}`), true);
  };
  return [query, change];
}

/** A link that a job or a configuration gives is followed only if it leads to a web page. */
export const isWebAddress = (address: string): boolean => /^https?:\/\//i.test(address);
