// Editing text without changing the bytes that were not touched.

/** What a text area makes of a text: it knows only LF. */
export const asTyped = (text: string): string => text.replace(/\r\n?/g, "\n");

/** Applies to a text the change that was made to it in a text area. New lines end as its own do. */
export function retype(original: string, typed: string): string {
  if (!original.includes("\r")) return typed;
  const units = original.match(/\r\n|[^]/g) ?? [];
  const same = (unit: string | undefined, character: string | undefined): boolean => unit !== undefined && asTyped(unit) === character;
  const shorter = Math.min(units.length, typed.length);
  let [start, end] = [0, 0];
  while (start < shorter && same(units[start], typed[start])) start++;
  while (start + end < shorter && same(units.at(-1 - end), typed.at(-1 - end))) end++;
  const middle = typed.slice(start, typed.length - end).replaceAll("\n", original.includes("\r\n") ? "\r\n" : "\n");
  return units.slice(0, start).join("") + middle + units.slice(units.length - end).join("");
}

/** Parses JSON that is to be sent back. Where the browser can, a whole number too large for JavaScript keeps its digits. */
export function parseExactly<T>(text: string): T {
  const { rawJSON } = JSON as { rawJSON?: (digits: string) => unknown };
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
    rawJSON && context?.source && Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value,
  ) as T;
}
