// The limits of a quota in one region: as fields, and beside what is used of them.
import { Plus } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { QuotaAmounts, QuotaResources } from "../../api/cluster";
import { count, mebibytes, megahertz } from "../../lib/format";
import type { Attempt } from "../../parts/action";
import { Share } from "../../parts/basics";
import { Button } from "../../parts/button";
import { Field } from "../../parts/form";

const inStorage = ["HostVolumesMB", "VariablesMB"] as const;

const dimensions = [
  ["CPU", "CPU", "MHz", megahertz],
  ["MemoryMB", "Memory", "MiB", mebibytes],
  ["Cores", "Cores", "", count],
  ["MemoryMaxMB", "Most memory", "MiB", mebibytes],
  ["SecretsMB", "Secrets", "MiB", mebibytes],
  ["HostVolumesMB", "Host volumes", "MiB", mebibytes],
  ["VariablesMB", "Variables", "MiB", mebibytes],
] as const;

type Key = (typeof dimensions)[number][0];

const amount = (of: QuotaAmounts | null | undefined, key: Key): number => ({ ...of, ...of?.Storage })[key] ?? 0;

/** A row for each of some things, and for each that the user adds, which takes the focus. */
function Rows<T>({ of, noun, row }: { of?: T[] | null; noun: string; row: (i: number, item?: T) => JSX.Element }): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  const [added, setAdded] = useState(0);
  useEffect(() => {
    if (added > 0) list.current?.lastElementChild?.previousElementSibling?.querySelector("input")?.focus();
  }, [added]);
  return (
    <div ref={list} class="stack tight">
      {Array.from({ length: (of?.length ?? 0) + added }, (_, i) => row(i, of?.[i]))}
      <div class="small">
        <Button label={`Limit a ${noun}`} icon={Plus} onClick={() => setAdded(added + 1)} />
      </div>
    </div>
  );
}

/** A pool's fields have a prefix, and variables are in no pool. */
function AmountFields({ of, prefix = "" }: { of?: QuotaAmounts | null; prefix?: string }): JSX.Element {
  const device = (i: number, item?: { Name: string; Count: number }): JSX.Element => (
    <div key={i} class="fields">
      <Field label="Device">
        <input name={`${prefix}device`} placeholder="nvidia/gpu" defaultValue={item?.Name} />
      </Field>
      <Field label="Count (0 allows none)">
        <input name={`${prefix}count`} type="number" min={0} required defaultValue={String(item?.Count ?? 1)} />
      </Field>
    </div>
  );
  return (
    <>
      <div class="fields">
        {dimensions
          .filter(([key]) => !prefix || key !== "VariablesMB")
          .map(([key, title, unit]) => (
            <Field key={key} label={unit ? `${title}, ${unit}` : title}>
              <input name={prefix + key} type="number" placeholder="no limit" defaultValue={String(amount(of, key) || "")} />
            </Field>
          ))}
      </div>
      <Rows of={of?.Devices} noun="device" row={device} />
    </>
  );
}

export function LimitFields({ of, region }: { of?: QuotaResources | null; region: string }): JSX.Element {
  const pool = (i: number, item?: QuotaAmounts & { NodePool: string }): JSX.Element => (
    <div key={i} class="stack tight part">
      <Field label="Node pool">
        <input name="pool" defaultValue={item?.NodePool} />
      </Field>
      <AmountFields of={item} prefix={`pool${i}.`} />
    </div>
  );
  return (
    <>
      <p>These are its limits in region {region}. -1 allows none. To drop a device or a pool, empty its name.</p>
      <AmountFields of={of} />
      <Rows of={of?.NodePools} noun="node pool" row={pool} />
    </>
  );
}

function typedAmounts({ field, ticked }: Attempt, prefix = ""): QuotaAmounts {
  const numbers = (keys: readonly Key[]): object => Object.fromEntries(keys.map((key) => [key, Number(field(prefix + key))]));
  const counts = ticked(`${prefix}count`);
  return {
    ...numbers(dimensions.map(([key]) => key).filter((key) => !inStorage.some((stored) => stored === key))),
    Storage: numbers(inStorage),
    Devices: ticked(`${prefix}device`)
      .map((name, i) => ({ Name: name.trim(), Count: Number(counts[i]) }))
      .filter(({ Name }) => Name),
  };
}

export function typedLimits(attempt: Attempt): QuotaResources {
  const pools = attempt.ticked("pool").map((name, i) => ({ NodePool: name.trim(), ...typedAmounts(attempt, `pool${i}.`) }));
  return { ...typedAmounts(attempt), NodePools: pools.filter(({ NodePool }) => NodePool) };
}

type Line = [title: string, allowed: number, used: number | undefined, unit: (n: number) => string];

function linesOf(limit: QuotaAmounts, used: QuotaAmounts | undefined, suffix = ""): Line[] {
  const amounts = dimensions.map(([key, title, , unit]): Line => [title + suffix, amount(limit, key), used && amount(used, key), unit]);
  const devices = (limit.Devices ?? []).map(({ Name, Count }): Line => {
    const taken = used && (used.Devices?.find((device) => device.Name === Name)?.Count ?? 0);
    return [Name + suffix, Count, taken, count];
  });
  return [...amounts.filter(([, allowed]) => allowed !== 0), ...devices];
}

export function Limits({ of, used }: { of?: QuotaResources | null; used?: QuotaResources | null }): JSX.Element {
  const usedIn = (name: string): QuotaAmounts | undefined => used?.NodePools?.find((pool) => pool.NodePool === name);
  const lines = [
    ...linesOf(of ?? {}, used ?? undefined),
    ...(of?.NodePools ?? []).flatMap((pool) => linesOf(pool, usedIn(pool.NodePool), ` in ${pool.NodePool}`)),
  ];
  if (lines.length === 0) return <span class="muted">none in this region</span>;
  return (
    <dl class="limits">
      {lines.map(([title, allowed, taken, unit]) => (
        <div key={title}>
          <dt>{title}</dt>
          <dd>
            {allowed <= 0 ? (
              "none allowed"
            ) : taken === undefined ? (
              `up to ${unit(allowed)}`
            ) : (
              <Share used={taken} total={allowed} unit={unit} />
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}
