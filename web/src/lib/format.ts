// Numbers, times and names as people read them.

export const shortID = (id: string): string => id.slice(0, 8);

export const count = (n: number): string => n.toLocaleString("en");

export const plural = (n: number, noun: string, nouns = `${noun}s`): string => `${count(n)} ${n === 1 ? noun : nouns}`;

export const sum = <T>(items: readonly T[], value: (item: T) => number): number => items.reduce((total, item) => total + value(item), 0);

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

function scaled(value: number, step: number, units: string[]): string {
  let at = 0;
  for (; value >= step && at < units.length - 1; at++) value /= step;
  return `${value >= 100 ? Math.round(value) : Number(value.toFixed(1))} ${units[at]}`;
}

export const bytes = (n: number): string => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);

export const mebibytes = (n: number): string => scaled(n, 1024, ["MiB", "GiB", "TiB", "PiB"]);

export const megahertz = (n: number): string => scaled(n, 1000, ["MHz", "GHz", "THz"]);

/** Something a second. What is not nothing never shows as zero. */
export const rate = (n: number): string => `${n > 0 && n < 0.01 ? "<0.01" : count(Number(n.toPrecision(n < 1 ? 1 : 3)))}/s`;

/** The time of day with its milliseconds, after the date unless that is today's. */
export function clock(milliseconds: number): string {
  const time = new Date(milliseconds);
  const two = (n: number): string => String(n).padStart(2, "0");
  const date = time.toDateString() === new Date().toDateString() ? "" : `${two(time.getMonth() + 1)}-${two(time.getDate())} `;
  return `${date}${[time.getHours(), time.getMinutes(), time.getSeconds()].map(two).join(":")}.${String(time.getMilliseconds()).padStart(3, "0")}`;
}

export const toTheSecond = (milliseconds: number): string => clock(milliseconds).slice(0, -".000".length);

/** Puts the times in a sentence of the servers into the user's zone, as all other times are. */
export function inLocalTime(text: string): string {
  return text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)/g, (written) => {
    const time = new Date(written);
    const year = time.getFullYear() === new Date().getFullYear() ? "" : `${time.getFullYear()}-`;
    return isNaN(time.getTime()) ? written : year + toTheSecond(time.getTime());
  });
}

export const percent = (part: number, whole: number): number => (whole > 0 ? Math.min(100, (100 * part) / whole) : 0);

/** The API gives a time as Unix nanoseconds or as text. */
export const milliseconds = (time: number | string): number => (typeof time === "number" ? time / 1e6 : Date.parse(time));

export function span(milliseconds: number): string {
  const seconds = Math.abs(milliseconds) / 1000;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

export const address = (host: string, port: number): string => (host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`);

export const qualified = (namespace: string, name: string): string => (namespace === "default" ? name : `${namespace}/${name}`);

/** Whether a search finds something in a namespace, also as "namespace/name". */
export const foundIn = (search: string, namespace: string, ...names: string[]): boolean =>
  found(search, ...names.map((name) => `${namespace}/${name}`));

/** Whether the text holds every word of a search, in any case. */
export function found(search: string, ...texts: string[]): boolean {
  if (!search) return true;
  const text = texts.join(" ").toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

export const distinct = (values: string[]): string[] => [...new Set(values)].sort();
