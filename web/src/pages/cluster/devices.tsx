import { Gpu } from "lucide-preact";
import type { JSX } from "preact";
import { useQuery } from "../../api/query";
import { rights } from "../../api/session";
import { Empty, Page } from "../../parts/basics";
import { DeviceTable, type NodeWithDevices } from "../../parts/devices";

export function Devices(): JSX.Element {
  const nodes = useQuery<NodeWithDevices[]>("nodes?resources=true&stale", { topics: ["Node"], denied: rights().lacksOn("Node", "read") });
  const none = (
    <Empty icon={Gpu} title="No node offers a device">
      A node finds NVIDIA cards by itself, and any other device that a file in <code>/etc/cdi</code> describes.
    </Empty>
  );
  return (
    <Page title="Devices" summary="An allocation’s page names those that it was given.">
      <DeviceTable nodes={nodes} empty={none} />
    </Page>
  );
}
