import { url } from "../../api/client";
import type { Topic } from "../../api/live";
import { useQuery, type Query } from "../../api/query";
import type { Job, JobName, Submission } from "../../api/types";

/** The API's path of a job, or of something below it. */
export const jobPath = (job: JobName, below = "", query = ""): string =>
  url`job/${job.ID}` + (below && `/${below}`) + url`?namespace=${job.Namespace}` + (query && `&${query}`);

export function useOfJob<T>(job: JobName, below: string, topics: readonly Topic[], query = ""): Query<T> {
  return useQuery<T>(jobPath(job, below, query ? `${query}&stale` : "stale"), { topics, key: job.ID });
}

export const isSystem = (job: Job): boolean => job.Type === "system" || job.Type === "sysbatch";

export const isParameterized = (job: Job): boolean => job.ParameterizedJob !== null && !job.Dispatched;

export const isParent = (job: Job): boolean => job.Periodic !== null || isParameterized(job);

/** The file that a job was run from. A job that came as bare JSON has none, and gives that. */
export function useSource(job: Job): Query<{ text: string; variables: string }> {
  const { data, error } = useQuery<Submission>(jobPath(job, "submission", `version=${job.Version}&stale`));
  if (error?.status === 404)
    return { data: { text: JSON.stringify({ Job: job }, (_, value: unknown) => value ?? undefined, 2), variables: "" } };
  if (!data) return { error };
  // A value from -var is text, unless it is written as a list or a map.
  const literal = (value: string): string => (/^\s*[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, "$1$1{"));
  const flags = Object.entries(data.VariableFlags ?? {}).map(([name, value]) => `${name} = ${literal(value)}`);
  return { data: { text: data.Source, variables: [data.Variables.trim(), ...flags].filter(Boolean).join("\n") } };
}
