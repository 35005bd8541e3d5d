// What the editor works on: a job file, and what goes with it.
import { request } from "../../api/client";
import { whenSessionEnds } from "../../api/session";
import type { CheckedFile, Job } from "../../api/types";
import { withCount } from "../../lib/hcl";
import { parseExactly } from "../../lib/text";
import type { Item } from "../../parts/form";

export interface Draft {
  text: string;
  /** The text of a variable file, and values as -var gives them. */
  variables: string;
  flags: Item[];
  /** The namespace of a job that names none. */
  namespace: string;
}

/** What was typed and left, by job. It may hold secrets, so it is kept only in this tab's memory. */
export const leftDrafts = new Map<string, { draft: Draft; version?: number; time: number }>();
whenSessionEnds(() => leftDrafts.clear());

export async function check({ text, variables, flags }: Draft, signal?: AbortSignal): Promise<CheckedFile> {
  const body = { JobHCL: text, Variables: variables, VariableFlags: Object.fromEntries(flags.filter(([name]) => name)) };
  return parseExactly(await (await request("jobs/check?namespace=*", { method: "PUT", body, signal })).text());
}

/** A group that was scaled since its file was run. */
export interface Scaled {
  group: string;
  written: number;
  now: number;
}

function scaledSince(file: Job | null, job: Job): Scaled[] {
  return (job.TaskGroups ?? []).flatMap(({ Name, Count, Scaling }) => {
    const group = file?.TaskGroups?.find((each) => each.Name === Name);
    const written = group?.Count ?? group?.Scaling?.Min ?? 1;
    return group && !Scaling?.Auto && !job.Type.startsWith("sys") && written !== Count ? [{ group: Name, written, now: Count }] : [];
  });
}

export interface Opened {
  draft: Draft;
  scaled: Scaled[];
  /** Those of them whose count is no plain number in the file, which so could not be brought up to date. */
  unwritten: Scaled[];
}

/** Brings the counts in a job's file up to those that it has now. */
export async function openDraft(source: Draft, job: Job, signal: AbortSignal): Promise<Opened> {
  const scaled = scaledSince((await check(source, signal)).Job, job);
  const draft = { ...source, text: scaled.reduce((text, { group, now }) => withCount(text, group, now), source.text) };
  return { draft, scaled, unwritten: scaled.length > 0 ? scaledSince((await check(draft, signal)).Job, job) : [] };
}

/** Gives each group whose count the user has left as it was written the count that it has now. */
export function keepCounts(file: Job, unwritten: Scaled[]): Job {
  const groups = file.TaskGroups?.map((group) => {
    const written = group.Count ?? group.Scaling?.Min ?? 1;
    const scaled = unwritten.find((each) => each.group === group.Name && each.written === written);
    return scaled ? { ...group, Count: scaled.now } : group;
  });
  return { ...file, TaskGroups: groups ?? null };
}
