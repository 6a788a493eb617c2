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

interface Numbered {
  entry: Entry;
  number: number;
}

function Name({ entry: { headline, link, run }, number }: Numbered) {
  const address = run ? `#run=${number}` : link;
  return address ? <a href={address}>{headline.subject}</a> : headline.subject;
}

function Card({ entry, number }: Numbered) {
  const { headline, detail, still } = entry;
  return (
    <li class={still ? "card entry pictured" : "card entry"}>
      {still && <Thumbnail still={still} />}
      <div>
        <h2>
          <Name entry={entry} number={number} />
        </h2>
        <Status tone={headline.tone}>{headline.verdict.replace("-", " ")}</Status> <span class="quiet">{detail}</span>
        <p>{headline.sentence}</p>
      </div>
    </li>
  );
}

/** A line for each, since a suite has many and they need no looking at. */
function Passed({ entries }: { entries: Numbered[] }) {
  return (
    <Section title={`Passed (${entries.length})`} wide>
      <ul class="passed">
        {entries.map(({ entry, number }) => (
          <li key={number} title={entry.headline.sentence}>
            <Status tone="good">{entry.headline.verdict}</Status>
            <Name entry={entry} number={number} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function IndexPage({ view }: { view: IndexView }) {
  const [link, setLink] = useState(readLink);
  useLink(null, setLink);
  const number = Number(link.get("run"));
  const run = view.entries[number - 1]?.run;
  if (run) return <RunPage view={run} key={number} back={<a href="#index">All of them</a>} />;
  const entries = view.entries.map((entry, place) => ({ entry, number: place + 1 }));
  const passed = entries.filter(({ entry }) => entry.headline.tone === "good");
  return (
    <Page headline={view.headline}>
      <div class="run">
        <ul class="entries">
          {entries
            .filter(({ entry }) => entry.headline.tone !== "good")
            .map((each) => (
              <Card key={each.number} {...each} />
            ))}
        </ul>
        <div class="cards">
          {passed.length > 0 && <Passed entries={passed} />}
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
