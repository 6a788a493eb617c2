// Many runs on one page, each with the picture of its failure.
import { useState } from "preact/hooks";
import type { Entry, IndexView, Still } from "../model.generated";
import { readLink, useLink } from "../shared/hooks";
import { Facts, Page, Section, Status } from "../shared/parts";
import { Evidence } from "./drawing";
import { closeUp, windowOf } from "./lens";
import { Commands, RunPage } from "./page";
import { Screen, useArrived } from "./screen";

const SHAPE = 1.5;

function Thumbnail({ still: { picture, glimpse, exhibit } }: { still: Still }) {
  useArrived(picture, [picture ?? undefined]);
  const page = windowOf([glimpse]);
  const [w, h] = [Math.max(page.w, page.h * SHAPE), Math.max(page.h, page.w / SHAPE)];
  const lens = closeUp(exhibit, page, { x: (page.w - w) / 2, y: 0, w, h });
  return (
    <Screen layers={[{ address: picture ?? undefined, glimpse }]} lens={lens} description="The moment of the failure">
      <Evidence exhibit={exhibit} glimpse={glimpse} lens={lens} />
    </Screen>
  );
}

function Row({ entry: { headline, detail, link, still, run }, number }: { entry: Entry; number: number }) {
  const address = run ? `#run=${number}` : link;
  return (
    <li class={still ? "card entry pictured" : "card entry"}>
      {still && <Thumbnail still={still} />}
      <div>
        <h2>{address ? <a href={address}>{headline.subject}</a> : headline.subject}</h2>
        <Status tone={headline.tone}>{headline.verdict.replace("-", " ")}</Status> <span class="quiet">{detail}</span>
        <p>{headline.sentence}</p>
      </div>
    </li>
  );
}

export function IndexPage({ view }: { view: IndexView }) {
  const [link, setLink] = useState(readLink);
  useLink(null, setLink);
  const number = Number(link.get("run"));
  const run = view.entries[number - 1]?.run;
  if (run) return <RunPage view={run} key={number} back={<a href="#index">All of them</a>} />;
  return (
    <Page headline={view.headline}>
      <div class="run">
        <ul class="entries">
          {view.entries.map((entry, place) => (
            <Row key={place} entry={entry} number={place + 1} />
          ))}
        </ul>
        <div class="cards">
          {view.listings.map(({ title, lines }) => (
            <Section title={title} key={title} wide>
              {lines.map((line, place) => (
                <p key={place}>{line}</p>
              ))}
            </Section>
          ))}
          <Section title="Environment">
            <Facts facts={view.facts} />
          </Section>
          <Commands commands={view.commands} />
        </div>
      </div>
    </Page>
  );
}
