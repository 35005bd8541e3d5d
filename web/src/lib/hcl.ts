// Just enough of HCL to tell which blocks a place in a job file lies in. The servers do the real reading.

export interface Block {
  type: string;
  label?: string;
  /** Where its body begins. */
  start: number;
}

/** Comments, heredocs and strings, whose braces do not count; the head of a block; and any other brace. */
const tokens =
  /(?:#|\/\/).*|\/\*[^]*?(?:\*\/|$)|<<-?(\w+)\r?\n[^]*?(?:\n\s*\1\b|$)|\b([\w-]+)(?:[ \t]+"([^"\n]*)")?[ \t]*\{|"(?:\$\{[^}\n]*\}|[^"\\\n]|\\.)*"?|[{}]/g;

/** The blocks around a place, the outermost first. It is undefined in a comment or a string. */
export function blocksAt(text: string, at: number): Block[] | undefined {
  const open: Block[] = [];
  for (const { 0: token, 2: type, 3: label, index } of text.matchAll(tokens)) {
    const end = index + token.length;
    if (index >= at || (type && end > at)) break;
    if (token === "}") open.pop();
    else if (type || token === "{") open.push({ type: type ?? "", label, start: end });
    else if (end >= at) return undefined;
  }
  return open;
}

/** Sets a group's count where the file gives it as a plain number. Any other file stays as it is. */
export function withCount(text: string, group: string, count: number): string {
  for (const { 0: found, 1: head = "", index } of text.matchAll(/\b(count\s*=\s*)\d+(?=[ \t]*(?:$|[#}]|\/\/))/gm)) {
    const blocks = blocksAt(text, index);
    if (blocks?.length === 2 && blocks[1]?.type === "group" && blocks[1].label === group) {
      return text.slice(0, index) + head + count + text.slice(index + found.length);
    }
  }
  return text;
}
