import '@mantine/core/styles.css';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';
import * as M from '@mantine/core';

function App() {
  const [shown, show] = useState('');
  const close = () => show('');
  return (
    <M.Stack p="md" maw={340}>
      <M.Group>
        <M.Button onClick={() => show('dialog')}>Dialog</M.Button>
        <M.Tooltip label="Slides in"><M.Button onClick={() => show('drawer')}>Drawer</M.Button></M.Tooltip>
        <M.Menu>
          <M.Menu.Target><M.Button>Menu</M.Button></M.Menu.Target>
          <M.Menu.Dropdown><M.Menu.Item>Copy</M.Menu.Item><M.Menu.Item>Move</M.Menu.Item></M.Menu.Dropdown>
        </M.Menu>
        <M.Popover>
          <M.Popover.Target><M.Button>Share</M.Button></M.Popover.Target>
          <M.Popover.Dropdown>Anyone with the link</M.Popover.Dropdown>
        </M.Popover>
      </M.Group>
      <M.Modal opened={shown === 'dialog'} onClose={close} title="Rename"><M.TextInput label="Name" /></M.Modal>
      <M.Drawer opened={shown === 'drawer'} onClose={close} title="Filters">None yet</M.Drawer>
      <M.Select label="Fruit" searchable data={['apple', 'pear', 'peach']} />
      <M.Accordion>
        <M.Accordion.Item value="a"><M.Accordion.Control>Details</M.Accordion.Control><M.Accordion.Panel>More words</M.Accordion.Panel></M.Accordion.Item>
      </M.Accordion>
      <M.Tabs defaultValue="1">
        <M.Tabs.List><M.Tabs.Tab value="1">One</M.Tabs.Tab><M.Tabs.Tab value="2">Two</M.Tabs.Tab></M.Tabs.List>
        <M.Tabs.Panel value="1">First</M.Tabs.Panel><M.Tabs.Panel value="2">Second</M.Tabs.Panel>
      </M.Tabs>
      <M.Slider thumbLabel="Volume" defaultValue={30} />
    </M.Stack>
  );
}

createRoot(document.getElementById('root')).render(<M.MantineProvider><App /></M.MantineProvider>);
