// The page for a workload: whichever parts its result has, with what explains the verdict first.
import "./trace.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { ItemList, TraceView, Waterfall } from "../model.generated";
import type { Shortcut } from "../shared/hooks";
import { Command, Facts, Page, Section, Status } from "../shared/parts";
import { Events } from "./events";
import { Measures } from "./measures";
import { usePosition } from "./position";
import { Run, shortcutsOf } from "./run";

function List({ list: { title, items } }: { list: ItemList }) {
  return (
    <Section title={title}>
      <ul class="items">
        {items.map(({ name, detail, status, tone, link }, number) => (
          <li key={number}>
            <span class="heading">
              {link ? <a href={link}>{name}</a> : <span>{name}</span>}
              {status && <Status tone={tone ?? "quiet"}>{status}</Status>}
            </span>
            <span class="quiet">{detail}</span>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Layout({
  view,
  shortcuts,
  children,
}: {
  view: TraceView;
  shortcuts?: Shortcut[];
  children?: ComponentChildren;
}) {
  const [above, below] = useMemo(() => {
    const lists = (all: ItemList[]) => all.map((list) => <List key={list.title} list={list} />);
    return [
      <>
        {view.sides.length > 0 && <Facts facts={view.sides} />}
        {lists(view.overview)}
        {view.excerpts.map(({ title, text }) => (
          <Section key={title} title={title}>
            <pre>{text}</pre>
          </Section>
        ))}
      </>,
      <>
        <Measures measures={view.measures} />
        <div class="cards">
          {lists(view.listings)}
          <Section title="Environment">
            <Facts facts={view.facts} />
            {view.command && <h3>To reproduce it</h3>}
            {view.command && <Command line={view.command} />}
          </Section>
        </div>
      </>,
    ];
  }, [view]);
  return (
    <Page headline={view.headline} shortcuts={shortcuts}>
      <div class="trace">
        {above}
        {children}
        {below}
      </div>
    </Page>
  );
}

function RunPage({ view, waterfall, events }: { view: TraceView; waterfall: Waterfall; events: Events }) {
  const at = usePosition(waterfall, events);
  return (
    <Layout view={view} shortcuts={shortcutsOf(at)}>
      <Run waterfall={waterfall} events={events} at={at} />
    </Layout>
  );
}

export function TracePage({ view }: { view: TraceView }) {
  const { waterfall } = view;
  const [events, setEvents] = useState<Events>();
  useLayoutEffect(() => void (waterfall && Events.unpack(waterfall.events).then(setEvents)), [waterfall]);
  if (!waterfall) return <Layout view={view} />;
  return events ? (
    <RunPage view={view} waterfall={waterfall} events={events} />
  ) : (
    <Page headline={view.headline}>{null}</Page>
  );
}
