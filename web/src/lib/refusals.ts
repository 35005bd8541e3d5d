// The API words some refusals as Nomad does, since programs match them. This is how people are told.
import { sentence } from "./format";

const list = /^\d+ errors? occurred:\n/;

function plainProblem(problem: string): string {
  const plain = problem
    .trim()
    .replace(/ has non-terminal (\w+) in regions/, " has unfinished $1 in regions")
    .replace(" associated with it in regions", " in regions")
    .replace(/ in regions: \[([^\]]*)\]/, " in region $1");
  return sentence(plain).replace(/\.?$/, ".");
}

/** Makes a sentence of each item of a list of errors. Any other message stays as it is. */
export function plainly(message: string): string {
  if (!list.test(message)) return message;
  const [, ...problems] = message.split(/^\t\* /m);
  return problems.map(plainProblem).join("\n");
}
