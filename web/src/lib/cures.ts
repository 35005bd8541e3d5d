// The pages that do what the commands in the servers' advice do.
import { url } from "../api/client";
import { to } from "./links";

export interface Way {
  place: string;
  href: string;
  /** The button to press there. */
  button?: string;
}

interface Command {
  namespace: string;
  flags: Partial<Record<string, string>>;
  args: string[];
  /** The job that the advice is about, which a rollout's command does not name. */
  job?: string;
}

const ofJob =
  (tab: string, place: string, button?: string) =>
  ({ namespace, args: [id = ""] }: Command): Way => ({ place: `${place} ${id}`, href: to.job(namespace, id, tab), button });

const ofRollout =
  (button: string) =>
  ({ namespace, job }: Command): Way | undefined =>
    job ? { place: "its rollouts", href: to.job(namespace, job, "deployments"), button } : undefined;

const page = (place: string, path: string, button?: string) => (): Way => ({ place, href: `/ui/${path}`, button });

function logs({ namespace, flags: { alloc, task = "" }, args: [id = ""] }: Command): Way {
  const tab = url`logs?task=${task}`;
  return { place: "its logs", href: alloc ? to.allocation(alloc, tab) : to.job(namespace, id, tab) };
}

const ways: Record<string, (command: Command) => Way | undefined> = {
  "alloc stop": ({ args: [id = ""] }) => ({ place: `allocation ${id}`, href: to.allocation(id), button: "Stop" }),
  "deployment promote": ofRollout("Promote"),
  "deployment resume": ofRollout("Resume"),
  "ingress admit": page("Routes", "routes", "Admit"),
  "ingress list": page("Routes", "routes"),
  "intention create": page("the mesh", "mesh", "Allow"),
  "job history": ofJob("versions", "the versions of"),
  "job inspect": ofJob("definition", "the definition of"),
  "job logs": logs,
  "job periodic force": ofJob("", "the job", "Launch now"),
  "job revert": (command) => ofJob("versions", "the versions of", `Revert on version ${command.args[1]}`)(command),
  "job start": ofJob("", "the job", "Start"),
  "job status": ofJob("allocations", "the allocations of"),
  "node eligibility": ({ args: [id = ""] }) => ({ place: "the node", href: to.node(id), button: "Make eligible" }),
  "quota status": page("Quotas", "quotas"),
  "route list": page("Routes", "routes"),
  "server members": page("Servers", "servers"),
  "service info": ({ namespace, args: [name = ""] }) => ({ place: `the service ${name}`, href: to.service(namespace, name) }),
  why: ofJob("", "the job"),
};

const takeAValue = ["namespace", "task", "alloc", "n"];

/** Finds the page for a command. One that has a quoted word, or is for another region, stays a command. */
export function wayOf(text: string, job?: string): Way | undefined {
  const [verb, way] = Object.entries(ways).find(([verb]) => `${text} `.startsWith(`caravan ${verb} `)) ?? [];
  if (!way || /'| -region /.test(text)) return undefined;
  const words = text.slice(`caravan ${verb} `.length).split(" ");
  const [flags, args]: [Command["flags"], string[]] = [{}, []];
  for (let word = words.shift(); word; word = words.shift()) {
    if (!word.startsWith("-")) args.push(word);
    else if (takeAValue.includes(word.slice(1))) flags[word.slice(1)] = words.shift();
  }
  const lacksItsJob = verb?.startsWith("job ") && args.length === 0;
  return lacksItsJob ? undefined : way({ namespace: flags.namespace ?? "default", flags, args, job });
}

/** Turns the words that lead up to a command into those that lead up to a page. */
export const leadingToPage = (words: string): string =>
  words.replace(/(^|\. )Run: $/, "$1Go to ").replace(/(?<run> run)?( with)?: $/, (_, run?: string) => (run ? " go to " : ": go to "));
