// uPlot: use over time, against a limit.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";
import { colour, theme } from "../lib/theme";

interface Props {
  /** In Unix seconds. */
  times: number[];
  values: number[];
  limit: number;
  unit: (n: number) => string;
}

const height = 130;
const shortestSpan = 60;

export function Chart({ times, values, limit, unit }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot>(null);
  const look = theme.value;

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const axis = {
      stroke: colour("muted"),
      font: `11px ${colour("sans")}`,
      ticks: { show: false },
      grid: { stroke: colour("line"), width: 1 },
    };
    const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString("en-GB");
    const options: UPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [8, 6, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { range: (_, from, to) => [Math.min(from, to - shortestSpan), to] },
        y: { range: (_, __, most) => [0, Math.max(most, limit) * 1.1] },
      },
      axes: [
        { ...axis, size: 26, space: 100, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
        { ...axis, size: 64, splits: () => [0, limit / 2, limit], values: (_, ticks) => ticks.map(unit) },
      ],
      series: [
        {},
        {
          stroke: colour("accent"),
          fill: `${colour("accent")}26`,
          width: 2,
          points: { show: true, size: 5, fill: colour("accent"), filter: (chart) => [chart.data[0].length - 1] },
        },
        { stroke: colour("bad"), dash: [4, 4], width: 1, points: { show: false } },
      ],
    };
    const chart = (plot.current = new UPlot(options, [[], [], []], element));
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, [look, limit, unit]);

  useEffect(() => {
    // A first point with no use carries the limit across the whole chart.
    const start = Math.min(times[0] ?? 0, (times.at(-1) ?? 0) - shortestSpan) - 0.001;
    if (times.length > 0)
      plot.current?.setData([
        [start, ...times],
        [null, ...values],
        [limit, ...times.map(() => limit)],
      ]);
  });

  return <div ref={frame} class="chart" />;
}
