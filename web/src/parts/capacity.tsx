import type { JSX } from "preact";
import type { Size } from "../api/types";
import { mebibytes, megahertz, percent } from "../lib/format";
import { Meter } from "./basics";

const dimensions = [
  ["CPU", megahertz],
  ["Memory", mebibytes],
  ["Disk", mebibytes],
] as const;

/** What is allocated and what is not. With "used", also what the machine really uses. */
export function Capacity({ allocated, capacity, used }: { allocated: Size; capacity: Size; used?: Size }): JSX.Element {
  return (
    <div class="stack">
      {dimensions.map(([name, unit]) => (
        <div key={name} class="progress">
          <div class="row spread">
            <strong>{name}</strong>
            <span>{Math.round(percent(allocated[name], capacity[name]))}%</span>
          </div>
          <Meter used={allocated[name]} total={capacity[name]} unit={unit} />
          <small class="row spread">
            <span>
              {unit(allocated[name])} allocated{used && ` · ${unit(used[name])} in use`}
            </span>
            <span>{unit(Math.max(0, capacity[name] - allocated[name]))} unallocated</span>
          </small>
        </div>
      ))}
    </div>
  );
}
