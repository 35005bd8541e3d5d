import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { url } from "../../api/client";
import { useQuery } from "../../api/query";
import type { Allocation, AllocationStats, CheckStatus, Diagnosis, Task } from "../../api/types";
import { address, bytes, megahertz, plural } from "../../lib/format";
import { to } from "../../lib/links";
import { eventTone, isOutOfReach, taskState } from "../../lib/state";
import { AllocationLink } from "../../parts/allocations";
import { Badge, Card, Facts, Output, Time, Timeline, type Moment } from "../../parts/basics";
import { Why } from "../../parts/findings";
import { Chart } from "../../parts/usage";
import { whatRuns } from "../job/summary";
import { tasksOf, type OfAllocation } from "./tasks";

/** Five minutes, from when the page is opened. The job's history goes further back. */
const mostSamples = 150;

interface Samples {
  samples: AllocationStats[];
  trouble?: string;
}

function useSamples(a: Allocation): Samples {
  const [samples, setSamples] = useState<AllocationStats[]>([]);
  const { data, error } = useQuery<AllocationStats>(a.ClientStatus === "running" ? url`client/allocation/${a.ID}/stats` : undefined, {
    every: 2000,
  });
  useEffect(() => {
    if (data) setSamples((before) => [...before.slice(1 - mostSamples), data]);
  }, [data]);
  return { samples, trouble: error?.message };
}

function TaskCard({ allocation: a, task, samples, trouble }: Samples & { allocation: Allocation; task: Task }): JSX.Element {
  const state = a.TaskStates?.[task.Name];
  const given = a.AllocatedResources?.Tasks?.[task.Name];
  const own = samples.flatMap(({ Timestamp, Tasks }) => {
    const usage = Tasks?.[task.Name]?.ResourceUsage;
    return usage ? [{ time: Timestamp / 1e9, cpu: usage.CpuStats.TotalTicks, ...usage.MemoryStats }] : [];
  });
  const times = own.map(({ time }) => time);
  const status = taskState(a, task.Name);
  return (
    <Card
      title={
        <>
          {task.Name} <Badge status={status} />
        </>
      }
      aside={
        <>
          {!!state?.Restarts && <span class="muted">{plural(state.Restarts, "restart")}</span>}
          <a href={to.allocation(a.ID, url`logs?task=${task.Name}`)}>Logs</a>
        </>
      }
      padded
    >
      <p class="clipped">
        <span class="tag">{task.Driver}</span> <span class="mono muted">{whatRuns(task)}</span>
      </p>
      {given?.Devices?.map(({ Vendor, Type, Name, DeviceIDs }) => (
        <p key={Name} class="muted">{`${Vendor}/${Type}/${Name}: ${DeviceIDs.join(", ")}`}</p>
      ))}
      {status === "unknown" && <p class="muted">Its node is out of reach, so whether it still runs is not known.</p>}
      {status === "running" && trouble && <p class="muted">Its use of CPU and memory cannot be read: {trouble}</p>}
      {status === "running" && !trouble && given && own.length > 0 && (
        <div class="gauges">
          <Chart
            title="CPU"
            times={times}
            unit={megahertz}
            lines={[
              { label: "used", tone: "accent", values: own.map(({ cpu }) => cpu) },
              { label: "reserved", tone: "warn", dashed: true, values: times.map(() => given.Cpu.CpuShares) },
            ]}
          />
          <Chart
            title="Memory"
            times={times}
            unit={bytes}
            lines={[
              { label: "used", tone: "accent", values: own.map(({ RSS, Usage }) => RSS || Usage) },
              { label: "cache", tone: "muted", values: own.map(({ Cache }) => Cache) },
              {
                label: "limit",
                tone: "bad",
                dashed: true,
                values: times.map(() => Math.max(given.Memory.MemoryMB, given.Memory.MemoryMaxMB) * 2 ** 20),
              },
            ]}
          />
        </div>
      )}
    </Card>
  );
}

function Check({ check, allocation: a }: OfAllocation & { check: CheckStatus }): JSX.Element {
  const status = { success: "passing", failure: "failing" }[check.Status] ?? check.Status;
  return (
    <li class="stack tight">
      <div class="row spread">
        <span>
          <a href={to.service(a.Namespace, check.Service)}>{check.Service}</a> <span class="muted">{check.Check}</span>
        </span>
        <Badge status={isOutOfReach(a) ? "unknown" : status} />
      </div>
      {check.Target && <small class="mono">{check.Target + (check.StatusCode ? ` → ${check.StatusCode}` : "")}</small>}
      {check.Status !== "success" && check.Output && <Output text={check.Output} />}
    </li>
  );
}

function taskMoments(a: Allocation): Moment[] {
  return Object.entries(a.TaskStates ?? {}).flatMap(([task, { Events }]) =>
    (Events ?? []).map((e) => ({
      at: e.Time,
      tone: eventTone(e),
      title: e.Type,
      text: e.DisplayMessage,
      source: <span class="tag">{task}</span>,
    })),
  );
}

export function Summary({ allocation: a }: OfAllocation): JSX.Element {
  const diagnosis = useQuery<Diagnosis>(url`allocation/${a.ID}/why?stale`, { topics: ["Allocation"], key: a.ID, every: 5000 }).data;
  const samples = useSamples(a);
  const moments = taskMoments(a);
  const ports = a.AllocatedResources?.Shared.Ports ?? [];
  return (
    <>
      <Why diagnosis={diagnosis} linked={false} />
      <div class="columns">
        <div class="stack">
          {tasksOf(a).map((task) => (
            <TaskCard key={task.Name} allocation={a} task={task} {...samples} />
          ))}
          <Card title="Task events" padded>
            {moments.length > 0 ? <Timeline moments={moments} /> : <p class="muted">Its node has not reported any yet.</p>}
          </Card>
        </div>
        <div class="stack">
          <Card title="Details" padded>
            <Facts
              facts={[
                ["ID", <span class="mono">{a.ID}</span>],
                ["Job", <a href={to.job(a.Namespace, a.JobID)}>{a.JobID}</a>],
                ["Version", a.JobVersion],
                ["Node", <a href={to.node(a.NodeID)}>{a.NodeName}</a>],
                ["Created", <Time at={a.CreateTime} />],
                ["Replaces", a.PreviousAllocation && <AllocationLink id={a.PreviousAllocation} />],
                ["Replaced by", a.NextAllocation && <AllocationLink id={a.NextAllocation} />],
                ...ports.map(({ Label, HostIP, Value, To }): [string, JSX.Element] => [
                  `Port ${Label}`,
                  <span class="mono">{address(HostIP, Value) + (To > 0 ? ` → ${To}` : "")}</span>,
                ]),
              ]}
            />
          </Card>
          {a.Checks && (
            <Card title="Checks">
              <ul class="list">
                {a.Checks.map((check) => (
                  <Check key={check.ID} check={check} allocation={a} />
                ))}
              </ul>
            </Card>
          )}
        </div>
      </div>
    </>
  );
}
