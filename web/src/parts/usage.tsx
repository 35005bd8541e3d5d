// Charts of what the nodes have measured.
import type { JSX } from "preact";
import type { Measurements, Points, Series } from "../api/history";
import { useQuery, type Query } from "../api/query";
import type { Line, Mark } from "../heavy/chart";
import { bytes, count, megahertz, rate } from "../lib/format";
import { useParams } from "../lib/links";
import { Card, Loaded, Notice } from "./basics";
import { lazy } from "./lazy";
import { Choice } from "./table";

export const Chart = lazy(async () => (await import("../heavy/chart")).Chart);

const hoursIn = { hour: 1, day: 24, week: 168 };

/** The stretch of time that the address names, as the API takes it and as the time of its start, and the control that picks another. */
export function useRange(): { since: string; began: number; control: JSX.Element } {
  const [params, change] = useParams();
  const [name, hours] = Object.entries(hoursIn).find(([name]) => name === params.range) ?? ["hour", 1];
  const control = <Choice label="The past" options={Object.keys(hoursIn)} value={name} onChange={(range) => change({ range })} />;
  return { since: `${hours}h`, began: Date.now() - hours * 3600_000, control };
}

/** Makes one of several series, step by step. A step that none has measured stays unknown. */
function combine(all: Series[], metric: string, join: (...values: number[]) => number): Points {
  const rows = all.map((series) => series.Values[metric] ?? []);
  return Array.from({ length: Math.max(0, ...rows.map((row) => row.length)) }, (_, step) => {
    const known = rows.flatMap((row) => row[step] ?? []);
    return known.length > 0 ? join(...known) : null;
  });
}

const total = (all: Series[], metric: string): Points => combine(all, metric, (...values) => values.reduce((a, b) => a + b));

/** The latest rates of the mesh or of the ingress. */
export const useTraffic = (kind: "mesh" | "ingress"): Query<Measurements> =>
  useQuery(`measurements?namespace=*&kind=${kind}&since=1m&points=1&stale`, { every: 5000 });

/** The sum of a metric in an answer of useTraffic. */
export const rateOf = (all: Series[], metric: string): number => total(all, metric)[0] ?? 0;

export function Gaps({ measured }: { measured?: Measurements }): JSX.Element | null {
  const names = measured?.Unreached?.map((node) => node.NodeName) ?? [];
  if (names.length > 0)
    return (
      <Notice tone="warn">
        These figures lack what was measured on {names.slice(0, 5).join(", ") + (names.length > 5 ? " and others" : "")}.
      </Notice>
    );
  return measured?.Truncated ? <Notice tone="warn">There were too many measurements, and some are left out.</Notice> : null;
}

interface Figure {
  title: string;
  unit: (n: number) => string;
  lines: Line[];
}

function figuresOf(all: Series[]): Figure[] {
  const [nodes = [], tasks = [], routes = [], calls = []] = ["node", "task", "ingress", "mesh"].map((kind) =>
    all.filter((s) => s.Kind === kind),
  );
  const users = nodes.length > 0 ? nodes : tasks;
  const highest = (metric: string): Points => combine(users, metric, Math.max);
  // A limit is that of one task, so it can stand beside the peak only if there is one kind of task.
  const limit: Line[] = users.length === 1 ? [{ label: "limit", tone: "bad", dashed: true, values: highest("MemoryLimit") }] : [];
  const figures: (Figure | false)[] = [
    { title: "CPU", unit: megahertz, lines: [{ label: "used", tone: "accent", values: total(users, "CPU") }] },
    {
      title: "Memory",
      unit: bytes,
      lines: [{ label: nodes.length > 0 ? "peak" : "peak of one task", tone: "accent", values: highest("MemoryPeak") }, ...limit],
    },
    tasks.length > 0 && {
      title: "Tasks",
      unit: (n) => (Math.abs(n - Math.round(n)) < 0.01 ? count(Math.round(n)) : ""),
      lines: [
        { label: "running", tone: "accent", values: total(tasks, "Instances").map((mean) => mean && Math.max(0, Math.ceil(mean - 0.01))) },
      ],
    },
    routes.length > 0 && {
      title: "Requests",
      unit: rate,
      lines: [
        { label: "all", tone: "accent", values: total(routes, "Requests") },
        { label: "4xx", tone: "warn", values: total(routes, "Refusals") },
        { label: "5xx", tone: "bad", values: total(routes, "Errors") },
      ],
    },
    calls.length > 0 && {
      title: "Mesh connections",
      unit: rate,
      lines: [
        { label: "new", tone: "accent", values: total(calls, "Connections") },
        { label: "refused", tone: "bad", values: total(calls, "Refusals") },
      ],
    },
  ];
  return figures.filter((figure) => figure !== false).filter((figure) => figure.lines[0]?.values.length);
}

interface Props {
  /** The query that says what to measure. */
  of: string;
  marks?: Mark[];
  /** It is given the time that was pressed, in Unix milliseconds. */
  onPick?: (time: number) => void;
}

export function Usage({ of, marks, onPick }: Props): JSX.Element {
  const { since, control } = useRange();
  const query = useQuery<Measurements>(`measurements?${of}&since=${since}&points=180&stale`, { every: 10_000 });
  function draw({ Since, Step, Series, Advice = [] }: Measurements): JSX.Element {
    const figures = figuresOf(Series ?? []);
    const times = figures[0]?.lines[0]?.values.map((_, step) => (Since + Step * (step + 0.5)) / 1e9) ?? [];
    if (figures.length === 0) return <p class="padded muted">Nothing was measured in this time.</p>;
    return (
      <div class="padded stack tight">
        <div class="gauges">
          {figures.map(({ title, unit, lines }) => (
            <Chart key={title} title={title} times={times} lines={lines} unit={unit} step={Step / 1e9} marks={marks} onPick={onPick} />
          ))}
        </div>
        {onPick && <small>Press a point of a chart, or choose one with the arrow keys and Enter, to read the logs of that moment.</small>}
        {Advice.map(({ Group, Task, Message }, i) => (
          <small key={i}>
            <span class="tag">{`${Group} / ${Task}`}</span> {Message}
          </small>
        ))}
      </div>
    );
  }
  return (
    <Card title="Use over time" aside={control}>
      <Gaps measured={query.data} />
      <Loaded query={query}>{draw}</Loaded>
    </Card>
  );
}
