// uPlot: figures over time, with the events of that time.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import UPlot from "uplot";
import type { Points } from "../api/history";
import { bytes, megahertz, span, toTheSecond } from "../lib/format";
import type { Tone } from "../lib/state";
import { colour, theme } from "../lib/theme";

export interface Line {
  label: string;
  tone: "accent" | "warn" | "bad" | "muted";
  dashed?: boolean;
  values: Points;
}

export interface Mark {
  /** In Unix seconds. */
  time: number;
  tone: Tone;
}

interface Props {
  title: string;
  /** In Unix seconds. */
  times: number[];
  lines: Line[];
  unit: (n: number) => string;
  /** The seconds that a point stands for, unless it is a sample. */
  step?: number;
  marks?: Mark[];
  onPick?: (milliseconds: number) => void;
}

const height = 130;
const [shortestSpan, day] = [60, 86400];

function timeLabels(_: UPlot, ticks: number[]): string[] {
  const span = (ticks.at(-1) ?? 0) - (ticks[0] ?? 0);
  const format: Intl.DateTimeFormatOptions =
    span > day ? { weekday: "short", day: "numeric" } : { timeStyle: span > 600 ? "short" : "medium" };
  return ticks.map((seconds) => new Date(seconds * 1000).toLocaleString("en-GB", format));
}

function drawMarks(chart: UPlot, marks: Mark[]): void {
  const { ctx, bbox } = chart;
  ctx.save();
  for (const { time, tone } of marks) {
    const x = chart.valToPos(Math.min(time, chart.scales.x?.max ?? time), "x", true);
    if (x < bbox.left) continue;
    ctx.fillStyle = colour(tone === "quiet" ? "muted" : `${tone}-fill`);
    ctx.globalAlpha = 0.35;
    ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
    ctx.globalAlpha = 1;
    ctx.fillRect(x - 2 * devicePixelRatio, bbox.top - 5 * devicePixelRatio, 5 * devicePixelRatio, 5 * devicePixelRatio);
  }
  ctx.restore();
}

function seriesOf({ tone, dashed }: Line, i: number): UPlot.Series {
  // A point with no neighbour makes no line.
  const lone = (chart: UPlot, series: number): number[] => {
    const values = Array.from(chart.data[series] ?? []);
    return values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
  };
  return {
    stroke: colour(tone),
    fill: i === 0 ? `${colour(tone)}26` : undefined,
    width: i === 0 ? 2 : 1,
    dash: dashed ? [4, 4] : undefined,
    points: { show: true, size: 4, fill: colour(tone), filter: lone },
  };
}

const spanOf = (from: number, to: number): [number, number] => [Math.min(from, to - shortestSpan), to];

/** The highest tick: a round figure whose half is round too. */
function topTick(most: number, unit: Props["unit"]): number {
  if (unit === bytes) return 2 ** Math.ceil(Math.log2(Math.max(most, 1024)));
  const least = Math.max(most || 1, unit === megahertz ? 1 : 0.02);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 4, 6, 8].find((times) => times * power >= least) ?? 10);
}

/** The point that a key leads to, if it is one that moves. */
function pointAfter(key: string, from: number, last: number): number | undefined {
  const to = { ArrowLeft: from - 1, ArrowRight: from + 1, PageDown: from - 10, PageUp: from + 10, Home: 0, End: last }[key];
  return to === undefined ? undefined : Math.max(0, Math.min(last, to));
}

export function Chart(props: Props): JSX.Element {
  const { title, times, lines, unit, step, onPick } = props;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(null);
  const latest = useRef(props);
  latest.current = props;
  const [pointed, setPointed] = useState<number | null>(null);
  const look = theme.value + lines.map((line) => line.label).join();

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const axis = {
      stroke: colour("muted"),
      font: `11px ${colour("sans")}`,
      ticks: { show: false },
      grid: { stroke: colour("line"), width: 1 },
    };
    const options: UPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [8, 6, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        // The range that uPlot offers for one point is years wide.
        x: { range: ({ data: [times] }) => spanOf(times[0] ?? 0, times[times.length - 1] ?? 0) },
        y: { range: (_, __, most) => [0, topTick(most, latest.current.unit) * 1.1] },
      },
      axes: [
        { ...axis, size: 26, space: 80, grid: { show: false }, values: timeLabels },
        { ...axis, size: 64, splits: (_, __, ___, top) => [0, top / 2.2, top / 1.1], values: (_, ticks) => ticks.map(latest.current.unit) },
      ],
      series: [{}, ...latest.current.lines.map(seriesOf)],
      hooks: {
        draw: [(chart) => drawMarks(chart, latest.current.marks ?? [])],
        setCursor: [(chart) => setPointed(chart.cursor.idx ?? null)],
      },
    };
    const chart = (plot.current = new UPlot(options, [[]], element));
    chart.over.addEventListener("click", (event) => latest.current.onPick?.(chart.posToVal(event.offsetX, "x") * 1000));
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, [look]);

  useEffect(() => {
    if (times.length > 0) plot.current?.setData([times, ...lines.map((line) => line.values)]);
  }, [times, lines, look]);

  // The latest step may have only just begun.
  const figure = ({ values }: Line): number | null | undefined => (pointed === null ? (values.at(-1) ?? values.at(-2)) : values[pointed]);
  const legend = lines.map((line) => {
    const value = figure(line);
    return { ...line, text: `${line.label} ${value == null ? "–" : unit(value)}` };
  });
  const last = Math.max(0, times.length - 1);
  const current = pointed ?? last;
  const time = (times[current] ?? 0) * 1000;
  const period = pointed !== null ? `at ${toTheSecond(time)}` : step && `latest ${span(step * 1000)}`;

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Enter") onPick?.(time);
    const next = pointAfter(event.key, current, last);
    if (next === undefined) return;
    event.preventDefault();
    plot.current?.setCursor({ left: Math.max(0, plot.current.valToPos(times[next] ?? 0, "x")), top: 0 });
  }

  return (
    <figure>
      <figcaption>
        <div class="row spread">
          <strong>{title}</strong>
          {period && <small>{period}</small>}
        </div>
        <div class="row">
          {legend.map(({ label, tone, text }) => (
            <span key={label} class={`check ${tone === "muted" ? "quiet" : tone} muted`}>
              {text}
            </span>
          ))}
        </div>
      </figcaption>
      <div
        ref={frame}
        class={onPick ? "chart picks" : "chart"}
        role="slider"
        tabIndex={0}
        aria-label={`${title} over time`}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={current}
        aria-valuetext={`${toTheSecond(time)}: ${legend.map(({ text }) => text).join(", ")}`}
        onKeyDown={onKeyDown}
        onBlur={() => plot.current?.setCursor({ left: -10, top: -10 })}
      />
    </figure>
  );
}
