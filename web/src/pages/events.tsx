import { Activity } from "lucide-preact";
import type { JSX } from "preact";
import { distinct, found, milliseconds } from "../lib/format";
import { useParams } from "../lib/links";
import { Card, Empty, Loaded, Page, Timeline } from "../parts/basics";
import { mostEvents, useStory } from "../parts/story";
import { Filter, NoMatch, passes, SearchBox } from "../parts/table";
import { useRange } from "../parts/usage";

export function Events(): JSX.Element {
  const [params] = useParams();
  const range = useRange();
  const story = useStory("namespace=*", range.since, true);
  const all = story.data?.filter((moment) => milliseconds(moment.at) >= range.began) ?? [];
  const shown = all.filter((m) => passes(params.kind, m.kind ?? "") && found(params.search ?? "", m.title, m.text ?? "", m.about ?? ""));
  const none = (
    <Empty icon={Activity} title="Nothing happened in this time">
      New versions, crashes, scaling, drains and alerts appear here, each with who or what caused it.
    </Empty>
  );
  return (
    <Page title="Events" summary={all.length >= mostEvents && `These are the latest ${mostEvents}. A job’s page has all of its own.`}>
      <Card
        aside={
          <>
            <SearchBox label="Search events" />
            <Filter name="kind" all="Any kind" options={distinct(all.map((moment) => moment.kind ?? ""))} />
            {range.control}
          </>
        }
        padded
      >
        <Loaded query={story}>{() => (shown.length > 0 ? <Timeline moments={shown} /> : all.length > 0 ? <NoMatch /> : none)}</Loaded>
      </Card>
    </Page>
  );
}
