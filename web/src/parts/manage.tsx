// Making, editing and deleting the objects that a dialog is enough for.
import { Pencil, Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { get, ifUnchanged, isConflict, Overtaken } from "../api/client";
import type { Denial } from "../api/rights";
import type { Indexed } from "../api/types";
import { Action, type Attempt } from "./action";
import type { Parent } from "./basics";
import { Field } from "./form";

/** Saves an edit of the object at an index. If that has changed, the user is offered to save over it. */
export async function putEdit({ put, over }: Attempt, path: string, index: number, body: object): Promise<void> {
  await put(ifUnchanged(path, over ?? index), body).catch(async (error: unknown) => {
    const now = isConflict(error) ? await get<Indexed>(path).catch(() => undefined) : undefined;
    throw now ? new Overtaken(now.ModifyIndex) : error;
  });
}

interface EditProps<T> extends Parent {
  noun: string;
  /** Without it, a new one is made. */
  of?: T;
  denied: Denial;
  path: (name: string) => string;
  /** Says that it goes by an ID which the servers give, and that they refuse a name twice by themselves. */
  hasID?: boolean;
  /** Gives what the fields say, other than the name and the description. The rest of the object is sent back as it came. */
  changes?: (attempt: Attempt, name: string) => object;
}

export function Edit<T extends Indexed & { Name: string; Description: string }>({
  noun,
  of,
  denied,
  path,
  hasID,
  changes,
  children,
}: EditProps<T>): JSX.Element {
  async function run(attempt: Attempt): Promise<string> {
    const Name = of?.Name ?? attempt.field("name").trim();
    const body = { ...of, Name, Description: attempt.field("description"), ...changes?.(attempt, Name) };
    if (of) {
      await putEdit(attempt, path(Name), of.ModifyIndex, body);
    } else {
      await attempt.put(hasID ? path(Name) : ifUnchanged(path(Name), 0), body).catch((error: unknown) => {
        throw isConflict(error) ? new Error(`There is a ${noun} of that name already. Choose another.`) : error;
      });
    }
    return `Saved ${Name}.`;
  }
  return (
    <Action
      label={of ? "Edit" : `New ${noun}`}
      answer="Save"
      icon={of ? Pencil : Plus}
      kind={of ? undefined : "primary"}
      denied={denied}
      question={of ? `Edit ${of.Name}` : `New ${noun}`}
      run={run}
    >
      {!of && (
        <Field label="Name">
          <input name="name" required />
        </Field>
      )}
      <Field label="Description (optional)">
        <input name="description" defaultValue={of?.Description} />
      </Field>
      {children}
    </Action>
  );
}

interface DeleteProps extends Parent {
  name: string;
  path: string;
  /** The ModifyIndex that the user sees. A path that names unchanging content needs none. */
  index?: number;
  denied: Denial;
  then?: () => void;
  /** Names what the deletion would affect. */
  affected?: JSX.Element;
}

export function Delete({ name, path, index, denied, then, affected, children }: DeleteProps): JSX.Element {
  async function run({ remove }: Attempt): Promise<string> {
    await remove(index === undefined ? path : ifUnchanged(path, index));
    then?.();
    return `Deleted ${name}.`;
  }
  return (
    <Action
      label="Delete"
      icon={Trash2}
      kind="danger"
      denied={denied}
      question={`Delete ${name}?`}
      preview={affected && (() => <div class="padded stack tight">{affected}</div>)}
      run={run}
    >
      <p>{children}</p>
    </Action>
  );
}

export const Buttons = ({ children }: Parent): JSX.Element => <div class="row small buttons">{children}</div>;

/** A name in a table, over its description. */
export function Named({ name, description, href }: { name: string; description?: string; href?: string }): JSX.Element {
  const Name = href ? "a" : "span";
  return (
    <>
      <Name class="name" href={href}>
        {name}
      </Name>
      {description && <small class="block">{description}</small>}
    </>
  );
}
