import { useMemo } from "preact/hooks";
import { url } from "../../api/client";
import type { Topic } from "../../api/live";
import { useQuery, type Query } from "../../api/query";
import type { Job, JobName, Submission } from "../../api/types";
import type { Draft } from "./draft";

/** The API's path of a job, or of something below it. */
export const jobPath = (job: JobName, below = "", query = ""): string =>
  url`job/${job.ID}` + (below && `/${below}`) + url`?namespace=${job.Namespace}` + (query && `&${query}`);

export function useOfJob<T>(job: JobName, below: string, topics: readonly Topic[], query = ""): Query<T> {
  return useQuery<T>(jobPath(job, below, query ? `${query}&stale` : "stale"), { topics, key: job.ID });
}

export const isParameterized = (job: Job): boolean => job.ParameterizedJob !== null && !job.Dispatched;

export const isParent = (job: Job): boolean => job.Periodic !== null || isParameterized(job);

/** The query of /v1/jobs/states for a parent's runs. */
export const runsOf = (job: JobName): string => url`namespace=${job.Namespace}&parent=${job.ID}`;

const readSource = async (response: Response): Promise<Submission | null> => (response.ok ? ((await response.json()) as Submission) : null);

/** The file that a job was run from. A job that came as bare JSON has none, and gives that. */
export function useSource(job: Job): Query<Draft> {
  const { data, error } = useQuery(jobPath(job, "submission", `version=${job.Version}`), { accept: 404, read: readSource });
  const source = useMemo(() => {
    const text = data?.Source ?? JSON.stringify({ Job: job }, (_, value: unknown) => value ?? undefined, 2);
    return { text, variables: data?.Variables.trim() ?? "", flags: Object.entries(data?.VariableFlags ?? {}), namespace: job.Namespace };
  }, [data, job]);
  return data === undefined ? { error } : { data: source };
}
