// The jump-to box.
import { Box, Briefcase, Cpu, Search, Waypoints, type LucideIcon } from "lucide-preact";
import type { JSX } from "preact";
import { useLocation } from "preact-iso/router";
import { useState } from "preact/hooks";
import { url } from "../api/client";
import { useQuery } from "../api/query";
import { useJobs, useNodes, useServices } from "../api/reads";
import { rights } from "../api/session";
import type { AllocationStub } from "../api/types";
import { found, qualified, shortID } from "../lib/format";
import { to } from "../lib/links";
import { leave } from "../lib/unsaved";
import { Modal } from "./action";

export interface Place {
  label: string;
  href: string;
  icon: LucideIcon;
  kind?: string;
  id?: string;
}

const mostShown = 10;

function usePlaces(search: string, pages: Place[]): Place[] {
  const [jobs = [], nodes = [], services = []] = [useJobs("namespace=*&children=true").data, useNodes().data, useServices().data];
  const isID = /^[0-9a-f][0-9a-f-]{3,35}$/.test(search);
  const { data: allocations = [] } = useQuery<AllocationStub[]>(
    isID ? url`allocations?namespace=*&task_states=false&per_page=${mostShown}&prefix=${search}&stale` : undefined,
    { denied: rights().lacksIn("*", "read-job") },
  );
  const all: Place[] = [
    ...pages,
    ...jobs.map((job) => ({ label: qualified(job.Namespace, job.ID), href: to.job(job.Namespace, job.ID), icon: Briefcase, kind: "Job" })),
    ...nodes.map((node) => ({ label: node.Name, id: node.ID, href: to.node(node.ID), icon: Cpu, kind: "Node" })),
    ...services.flatMap(({ Namespace, Services }) =>
      Services.map((s) => ({
        label: qualified(Namespace, s.ServiceName),
        href: to.service(Namespace, s.ServiceName),
        icon: Waypoints,
        kind: "Service",
      })),
    ),
    ...allocations.map((a) => ({
      label: `${shortID(a.ID)} ${a.Name}`,
      id: a.ID,
      href: to.allocation(a.ID),
      icon: Box,
      kind: "Allocation",
    })),
  ];
  const closeness = ({ label }: Place): number => (search ? Number(label.toLowerCase().startsWith(search)) + 1 / label.length : 0);
  return all
    .filter((place) => found(search, place.label, `default/${place.label}`) || (isID && place.id?.startsWith(search)))
    .sort((a, b) => closeness(b) - closeness(a))
    .slice(0, mostShown);
}

export function Jump({ pages, onClose }: { pages: Place[]; onClose: () => void }): JSX.Element {
  const { route } = useLocation();
  const [search, setSearch] = useState("");
  const [chosen, setChosen] = useState(0);
  const places = usePlaces(search.trim().toLowerCase(), pages);

  function onKeyDown(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: places.length - 1 }[event.key];
    const place = places[chosen];
    if (step !== undefined && places.length > 0) {
      setChosen((chosen + step) % places.length);
    } else if (event.key === "Enter" && place) {
      onClose();
      leave(() => route(place.href));
    } else {
      return;
    }
    event.preventDefault();
  }

  return (
    <Modal label="Jump to" kind="jump" onClose={onClose}>
      <label class="search">
        <Search />
        <input
          role="combobox"
          aria-label="Jump to"
          aria-expanded
          aria-controls="places"
          aria-activedescendant={`place-${chosen}`}
          placeholder="A job, node, service or allocation ID"
          value={search}
          onKeyDown={onKeyDown}
          onInput={(e) => {
            setSearch(e.currentTarget.value);
            setChosen(0);
          }}
        />
      </label>
      <div id="places" role="listbox" aria-label="Places">
        {places.map(({ label, href, icon: Icon, kind }, i) => (
          <a
            key={href}
            id={`place-${i}`}
            role="option"
            aria-selected={i === chosen}
            href={href}
            tabIndex={-1}
            onClick={onClose}
            onMouseMove={() => setChosen(i)}
          >
            <Icon />
            <span>{label}</span>
            <small>{kind}</small>
          </a>
        ))}
        {places.length === 0 && <p class="padded muted">Nothing has that name or ID.</p>}
      </div>
    </Modal>
  );
}
