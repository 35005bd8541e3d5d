import { Container } from "lucide-preact";
import type { JSX } from "preact";
import { url } from "../../api/client";
import type { Image } from "../../api/cluster";
import { useQuery } from "../../api/query";
import { rights } from "../../api/session";
import { bytes } from "../../lib/format";
import { to } from "../../lib/links";
import { Empty, Page, Time } from "../../parts/basics";
import { Delete, Named } from "../../parts/manage";
import { Listing, type Column } from "../../parts/table";

const shortDigest = (image: Image): string => image.Digest.replace("sha256:", "").slice(0, 12);

function Remove({ image }: { image: Image }): JSX.Element {
  const denied = rights().lacksIn(image.Namespace, "submit-job") ?? (image.Jobs?.length ? "A kept version of a job names it." : undefined);
  return (
    <Delete
      name={`${image.Name} (${shortDigest(image)})`}
      path={url`image?namespace=${image.Namespace}&name=${image.Name}@${image.Digest}`}
      denied={denied}
    >
      The servers drop the layers that no other image has. To run it again, push it again.
    </Delete>
  );
}

const columns: Column<Image>[] = [
  {
    title: "Name",
    sort: (i) => i.Name,
    cell: (i) => <Named name={i.Name} description={shortDigest(i) + (i.ReplaceTime ? ", since replaced" : "")} />,
  },
  { title: "Namespace", minor: true, sort: (i) => i.Namespace, cell: (i) => i.Namespace },
  {
    title: "Jobs",
    minor: true,
    cell: (i) => (
      <span class="sources">
        {i.Jobs?.map((id) => (
          <a key={id} href={to.job(i.Namespace, id)}>
            {id}
          </a>
        ))}
      </span>
    ),
  },
  { title: "Size", end: true, sort: (i) => i.Size, cell: (i) => bytes(i.Size) },
  { title: "Pushed", minor: true, end: true, sort: (i) => i.PushTime, cell: (i) => <Time at={i.PushTime} /> },
  { title: "", end: true, cell: (i) => <Remove image={i} /> },
];

export function Images(): JSX.Element {
  const images = useQuery<Image[]>("images?namespace=*&stale", {
    every: 5000,
    denied: rights().lacksIn("*", "list-jobs", "read-job", "submit-job"),
  });
  const none = (
    <Empty icon={Container} title="No image was pushed">
      <code>caravan image push app.tar</code> puts one into the cluster, so that jobs need no registry.
    </Empty>
  );
  return (
    <Page title="Images" summary="The images that the cluster keeps itself.">
      <Listing
        query={images}
        columns={columns}
        id={(i) => `${i.Namespace} ${i.Name} ${i.Digest}`}
        text={(i) => `${i.Namespace}/${i.Name} ${i.Digest}`}
        empty={none}
        main
      />
    </Page>
  );
}
