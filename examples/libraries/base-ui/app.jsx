import { createRoot } from 'react-dom/client';
import { Collapsible, Dialog, Menu, Popover, Slider, Tabs, Tooltip } from '@base-ui/react';

const css = `
  .card { padding: 8px; border: 1px solid; background: white; transition: opacity 200ms, scale 200ms }
  .card[data-starting-style], .card[data-ending-style] { opacity: 0; scale: 0.9 }
  .fold { overflow: hidden; height: var(--collapsible-panel-height); transition: height 200ms }
  .fold[data-starting-style], .fold[data-ending-style] { height: 0 }`;

const Floating = ({ kind: Kind, name, children }) => (
  <Kind.Root>
    <Kind.Trigger>{name}</Kind.Trigger>
    <Kind.Portal><Kind.Positioner><Kind.Popup className="card">{children}</Kind.Popup></Kind.Positioner></Kind.Portal>
  </Kind.Root>
);

createRoot(document.getElementById('root')).render(
  <main>
    <style>{css}</style>
    <Dialog.Root>
      <Dialog.Trigger>Dialog</Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Backdrop style={{ position: 'fixed', inset: 0, background: '#0006' }} />
        <Dialog.Popup className="card" style={{ position: 'fixed', top: '30%', left: '30%' }}><Dialog.Title>Rename</Dialog.Title><Dialog.Close>Done</Dialog.Close></Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
    <Floating kind={Menu} name="Menu"><Menu.Item>Copy</Menu.Item><Menu.Item>Move</Menu.Item></Floating>
    <Floating kind={Popover} name="Share"><Popover.Close>Got it</Popover.Close></Floating>
    <Floating kind={Tooltip} name="Save">Saves the draft</Floating>
    <Collapsible.Root><Collapsible.Trigger>Details</Collapsible.Trigger><Collapsible.Panel className="fold">More words</Collapsible.Panel></Collapsible.Root>
    <Tabs.Root defaultValue="1">
      <Tabs.List><Tabs.Tab value="1">One</Tabs.Tab><Tabs.Tab value="2">Two</Tabs.Tab></Tabs.List>
      <Tabs.Panel value="1">First</Tabs.Panel><Tabs.Panel value="2">Second</Tabs.Panel>
    </Tabs.Root>
    <Slider.Root defaultValue={30}>
      <Slider.Control style={{ width: 240, padding: '12px 0' }}>
        <Slider.Track style={{ height: 4, background: 'silver' }}><Slider.Thumb aria-label="Volume" className="card" /></Slider.Track>
      </Slider.Control>
    </Slider.Root>
  </main>,
);
