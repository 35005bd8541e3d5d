// The sections of the console, and which of them a cluster is shown.
import {
  Activity,
  Briefcase,
  Container,
  Cpu,
  Database,
  FolderTree,
  Gauge,
  Gpu,
  HardDrive,
  KeyRound,
  Layers,
  LayoutDashboard,
  ListChecks,
  Network,
  Route,
  Server,
  ShieldCheck,
  Waypoints,
  Workflow,
} from "lucide-preact";
import type { Place } from "./jump";

export interface Section extends Place {
  group: string;
  /** "g" and then the key leads to it. */
  key?: string;
  /** A further path that counts as its own. */
  also?: string;
  /** It is out of the way until /v1/in-use has this name. */
  once?: string;
}

export const sections: Section[] = [
  { group: "", label: "Overview", href: "/ui/", icon: LayoutDashboard, key: "o" },
  { group: "", label: "Jobs", href: "/ui/jobs", icon: Briefcase, key: "j", also: "/ui/allocations" },
  { group: "", label: "Nodes", href: "/ui/clients", icon: Cpu, key: "n" },
  { group: "", label: "Events", href: "/ui/events", icon: Activity, key: "h" },
  { group: "", label: "Variables", href: "/ui/variables", icon: KeyRound, key: "v" },
  { group: "Traffic", label: "Services", href: "/ui/services", icon: Waypoints, key: "s", once: "services" },
  { group: "Traffic", label: "Routes", href: "/ui/routes", icon: Route, key: "t", once: "routes" },
  { group: "Traffic", label: "Mesh", href: "/ui/mesh", icon: Network, key: "m", once: "mesh" },
  { group: "Resources", label: "Dependencies", href: "/ui/dependencies", icon: Workflow, key: "d", once: "dependencies" },
  { group: "Resources", label: "Volumes", href: "/ui/storage", icon: HardDrive, once: "volumes" },
  { group: "Resources", label: "Images", href: "/ui/images", icon: Container, once: "images" },
  { group: "Resources", label: "Devices", href: "/ui/devices", icon: Gpu, once: "devices" },
  { group: "Resources", label: "Key-value", href: "/ui/kv", icon: Database, key: "k", once: "keys" },
  { group: "Cluster", label: "Servers", href: "/ui/servers", icon: Server, key: "r", once: "servers" },
  { group: "Cluster", label: "Namespaces", href: "/ui/namespaces", icon: FolderTree, once: "namespaces" },
  { group: "Cluster", label: "Node pools", href: "/ui/pools", icon: Layers, once: "pools" },
  { group: "Cluster", label: "Quotas", href: "/ui/quotas", icon: Gauge, once: "quotas" },
  { group: "Cluster", label: "Access", href: "/ui/administration", icon: ShieldCheck, key: "a", once: "access" },
  { group: "Cluster", label: "Evaluations", href: "/ui/evaluations", icon: ListChecks, key: "e", once: "never" },
];

export function isCurrent({ href, also }: Section, path: string): boolean {
  return href === "/ui/" ? path === "/ui" : path.startsWith(href) || (also !== undefined && path.startsWith(also));
}
