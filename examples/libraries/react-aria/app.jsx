import { createRoot } from 'react-dom/client';
import * as A from 'react-aria-components';

const card = { padding: 8, border: '1px solid', background: 'white' };
const fruit = ['apple', 'pear', 'peach'].map((name) => <A.ListBoxItem key={name}>{name}</A.ListBoxItem>);

createRoot(document.getElementById('root')).render(
  <main>
    <A.DialogTrigger>
      <A.Button>Dialog</A.Button>
      <A.ModalOverlay isDismissable style={{ position: 'fixed', inset: 0, display: 'grid', placeItems: 'center', background: '#0006' }}>
        <A.Modal style={card}><A.Dialog><A.Heading slot="title">Rename</A.Heading><A.Button slot="close">Done</A.Button></A.Dialog></A.Modal>
      </A.ModalOverlay>
    </A.DialogTrigger>
    <A.MenuTrigger>
      <A.Button>Menu</A.Button>
      <A.Popover style={card}><A.Menu><A.MenuItem>Copy</A.MenuItem><A.MenuItem>Move</A.MenuItem></A.Menu></A.Popover>
    </A.MenuTrigger>
    <A.TooltipTrigger><A.Button>Save</A.Button><A.Tooltip style={card}>Saves the draft</A.Tooltip></A.TooltipTrigger>
    <A.ComboBox><A.Label>Fruit</A.Label><A.Input /><A.Button>▼</A.Button><A.Popover style={card}><A.ListBox>{fruit}</A.ListBox></A.Popover></A.ComboBox>
    <A.Disclosure><A.Button slot="trigger">Details</A.Button><A.DisclosurePanel>More words</A.DisclosurePanel></A.Disclosure>
    <A.Tabs>
      <A.TabList aria-label="Pages"><A.Tab id="1">One</A.Tab><A.Tab id="2">Two</A.Tab></A.TabList>
      <A.TabPanel id="1">First</A.TabPanel><A.TabPanel id="2">Second</A.TabPanel>
    </A.Tabs>
    <A.Slider aria-label="Volume" defaultValue={30}>
      <A.SliderTrack style={{ width: 240, height: 20, background: 'silver' }}><A.SliderThumb style={{ ...card, top: 10 }} /></A.SliderTrack>
    </A.Slider>
  </main>,
);
