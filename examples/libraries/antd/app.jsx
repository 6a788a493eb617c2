import { useState } from 'react';
import { createRoot } from 'react-dom/client';
import { Button, Collapse, Drawer, Dropdown, Input, Modal, Select, Slider, Space, Tabs, Tooltip, message } from 'antd';

const items = (...labels) => labels.map((label) => ({ key: label, label, children: `About ${label}` }));

function App() {
  const [shown, show] = useState('');
  const close = () => show('');
  return (
    <div style={{ padding: 16, maxWidth: 320 }}>
      <Space wrap>
        <Button onClick={() => show('dialog')}>Dialog</Button>
        <Button onClick={() => show('drawer')}>Drawer</Button>
        <Dropdown trigger={['click']} menu={{ items: [{ key: 1, label: 'Copy' }, { key: 2, label: 'Move' }] }}><Button>Menu</Button></Dropdown>
        <Tooltip title="Saves the draft"><Button onClick={() => message.success('Saved')}>Save</Button></Tooltip>
        <Select aria-label="Fruit" style={{ width: 160 }} options={['apple', 'pear'].map((value) => ({ value }))} />
      </Space>
      <Modal open={shown === 'dialog'} title="Rename" onOk={close} onCancel={close}><Input aria-label="Name" /></Modal>
      <Drawer open={shown === 'drawer'} title="Filters" onClose={close}>None yet</Drawer>
      <Collapse items={items('Details')} />
      <Tabs items={items('One', 'Two')} />
      <Slider defaultValue={30} />
    </div>
  );
}

createRoot(document.getElementById('root')).render(<App />);
