import { useState } from 'react';
import { createRoot } from 'react-dom/client';
import * as M from '@mui/material';

function App() {
  const [shown, show] = useState('');
  const [anchor, setAnchor] = useState(null);
  const [tab, setTab] = useState(0);
  const close = () => show('');
  return (
    <M.Stack spacing={1} sx={{ p: 2, maxWidth: 340 }}>
      <div>
        <M.Button onClick={() => show('dialog')}>Dialog</M.Button>
        <M.Button onClick={() => show('drawer')}>Drawer</M.Button>
        <M.Button onClick={(event) => setAnchor(event.currentTarget)}>Menu</M.Button>
        <M.Tooltip title="Saves the draft" describeChild><M.Button onClick={() => show('toast')}>Save</M.Button></M.Tooltip>
      </div>
      <M.Dialog open={shown === 'dialog'} onClose={close}>
        <M.DialogTitle>Rename</M.DialogTitle>
        <M.DialogContent><M.TextField label="Name" /></M.DialogContent>
        <M.DialogActions><M.Button onClick={close}>Done</M.Button></M.DialogActions>
      </M.Dialog>
      <M.Drawer open={shown === 'drawer'} onClose={close}><M.Button onClick={close}>Hide</M.Button></M.Drawer>
      <M.Menu open={!!anchor} anchorEl={anchor} onClose={() => setAnchor(null)}>
        {['Copy', 'Move'].map((name) => <M.MenuItem key={name} onClick={() => setAnchor(null)}>{name}</M.MenuItem>)}
      </M.Menu>
      <M.Snackbar open={shown === 'toast'} autoHideDuration={3000} onClose={close} message="Saved" />
      <M.Autocomplete options={['apple', 'pear', 'peach']} renderInput={(input) => <M.TextField {...input} label="Fruit" />} />
      <M.Accordion><M.AccordionSummary>Details</M.AccordionSummary><M.AccordionDetails>More words</M.AccordionDetails></M.Accordion>
      <M.Tabs value={tab} onChange={(_, value) => setTab(value)}><M.Tab label="One" /><M.Tab label="Two" /></M.Tabs>
      <M.Slider aria-label="Volume" defaultValue={30} valueLabelDisplay="auto" />
      <M.FormControlLabel control={<M.Switch />} label="Alerts" />
    </M.Stack>
  );
}

createRoot(document.getElementById('root')).render(<App />);
