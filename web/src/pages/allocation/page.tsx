import { RotateCw, SearchX, Square, Zap } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../../api/client";
import { useQuery } from "../../api/query";
import { rights } from "../../api/session";
import type { Allocation } from "../../api/types";
import { shortID } from "../../lib/format";
import { to, useParams } from "../../lib/links";
import { isOver } from "../../lib/state";
import { Action, type Attempt } from "../../parts/action";
import { AllocationBadges } from "../../parts/allocations";
import { Card, Empty, Loaded, Page, Tabs } from "../../parts/basics";
import { Field } from "../../parts/form";
import { ByID } from "../../parts/named";
import { Files } from "./files";
import { TaskLogs } from "./logs";
import { Shell } from "./shell";
import { Summary } from "./summary";
import { jobOf, tasksOf, type OfAllocation } from "./tasks";

const views: [id: string, label: string, view: (props: OfAllocation) => JSX.Element][] = [
  ["", "Overview", Summary],
  ["logs", "Logs", TaskLogs],
  ["fs", "Files", Files],
  ["exec", "Terminal", Shell],
];

const signals = ["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGINT", "SIGQUIT", "SIGTERM", "SIGKILL"];

function Actions({ allocation: a }: OfAllocation): JSX.Element | null {
  if (isOver(a)) return null;
  const denied = rights().lacksOnJob(jobOf(a), "alloc-lifecycle");
  const name = shortID(a.ID);
  const taskField = (
    <Field label="Task">
      <select name="task">
        <option value="">All that run</option>
        {tasksOf(a).map((task) => (
          <option key={task.Name}>{task.Name}</option>
        ))}
      </select>
    </Field>
  );
  const restart = ({ field, put }: Attempt): Promise<string> =>
    put(url`client/allocation/${a.ID}/restart`, { TaskName: field("task") }).then(() => `Restarting ${name}.`);
  const signal = ({ field, put }: Attempt): Promise<string> =>
    put(url`client/allocation/${a.ID}/signal`, { Task: field("task"), Signal: field("signal") }).then(
      () => `Sent ${field("signal")} to ${name}.`,
    );
  const stop = ({ put }: Attempt): Promise<string> => put(url`allocation/${a.ID}/stop`).then(() => `Stopping ${name}.`);
  return (
    <>
      <Action label="Restart" icon={RotateCw} denied={denied} question={`Restart ${name}?`} run={restart}>
        <p>It is stopped and started again on the same node, and keeps its files.</p>
        {taskField}
      </Action>
      <Action label="Signal" icon={Zap} denied={denied} question={`Send a signal to ${name}?`} run={signal}>
        {taskField}
        <Field label="Signal">
          <input name="signal" list="signals" required defaultValue="SIGHUP" />
        </Field>
        <datalist id="signals">
          {signals.map((option) => (
            <option key={option} value={option} />
          ))}
        </datalist>
      </Action>
      <Action label="Stop" icon={Square} kind="danger" denied={denied} question={`Stop ${name}?`} run={stop}>
        <p>If its job still wants it, another allocation takes its place, on any node that fits.</p>
      </Action>
    </>
  );
}

function NoSuchPart({ allocation: a, name }: OfAllocation & { name: string }): JSX.Element {
  const tasks = tasksOf(a).map((task) => task.Name);
  return (
    <Card>
      <Empty icon={SearchX} title="Not found">
        This allocation has no task or view “{name}”. Its tasks: {tasks.join(", ")}.
      </Empty>
    </Card>
  );
}

function OneAllocation({ id, below }: { id: string; below: string[] }): JSX.Element {
  const query = useQuery<Allocation>(url`allocation/${id}?stale`, { topics: ["Allocation"], key: id });
  const [params] = useParams();
  const a = query.data;
  if (!a) {
    return (
      <Page title={`Allocation ${shortID(id)}`} trail={[["Jobs", "/ui/jobs"]]}>
        <Card>
          <Loaded query={query}>{() => null}</Loaded>
        </Card>
      </Page>
    );
  }
  // Nomad's addresses may name a task before the view.
  const viewAt = (at: number) => views.find(([view]) => view && view === below[at]);
  const task = tasksOf(a).find(({ Name }) => Name === below[0] && (viewAt(1) ?? !viewAt(0)))?.Name;
  const [current = "", , Shown = Summary] = viewAt(task ? 1 : 0) ?? [];
  const strayInPath = current ? undefined : below[task ? 1 : 0];
  const stray = strayInPath || (tasksOf(a).some(({ Name }) => Name === params.task) ? undefined : params.task);
  const file = (task ? below.toSpliced(1, 1) : below.slice(1)).join("/");
  return (
    <Page
      title={a.Name}
      trail={[
        ["Jobs", "/ui/jobs"],
        [a.JobID, to.job(a.Namespace, a.JobID)],
      ]}
      status={<AllocationBadges allocation={a} />}
      summary={
        <>
          <span class="mono">{shortID(a.ID)}</span> on <a href={to.node(a.NodeID)}>{a.NodeName}</a>
        </>
      }
      actions={<Actions allocation={a} />}
    >
      <Tabs tabs={views.map(([view, label]) => [view, label])} current={current} href={(view) => to.allocation(id, view)} />
      {stray ? <NoSuchPart allocation={a} name={stray} /> : <Shown allocation={a} task={task} file={file} />}
    </Page>
  );
}

export function AllocationPage({ rest }: { rest: string }): JSX.Element {
  const [start = "", ...below] = rest.split("/");
  return (
    <ByID kind="allocation" id={start}>
      {(id) => <OneAllocation id={id} below={below} />}
    </ByID>
  );
}
