import 'bootstrap/dist/css/bootstrap.css';
import { Popover, Toast, Tooltip } from 'bootstrap';

const opens = (kind, name) => `<button class="btn" data-bs-toggle="${kind}" data-bs-target="#${kind}" aria-controls="${kind}">${name}</button>`;
const tab = (name, active) => `<button class="nav-link ${active}" role="tab" data-bs-toggle="tab" data-bs-target="#${name}" aria-controls="${name}">${name}</button>`;

document.getElementById('root').innerHTML = `
  <main class="p-3">
    ${opens('modal', 'Dialog')} ${opens('offcanvas', 'Drawer')} ${opens('collapse', 'Details')}
    <button class="btn" id="save" title="Saves the draft">Save</button>
    <button class="btn" id="share" data-bs-content="Anyone with the link">Share</button>
    <div class="dropdown">
      <button class="btn" data-bs-toggle="dropdown" aria-expanded="false">Menu</button>
      <div class="dropdown-menu"><button class="dropdown-item">Copy</button><button class="dropdown-item">Move</button></div>
    </div>
    <div class="collapse" id="collapse"><p>More words</p></div>
    <div class="nav nav-tabs" role="tablist">${tab('One', 'active')} ${tab('Two', '')}</div>
    <div class="tab-content"><p class="tab-pane fade show active" id="One">First</p><p class="tab-pane fade" id="Two">Second</p></div>
    <div class="modal fade" id="modal" tabindex="-1" aria-label="Rename"><div class="modal-dialog"><div class="modal-content p-3">
      <input aria-label="Name"><button class="btn" data-bs-dismiss="modal">Done</button>
    </div></div></div>
    <div class="offcanvas offcanvas-start" id="offcanvas" tabindex="-1" aria-label="Filters"><button class="btn" data-bs-dismiss="offcanvas">Hide</button></div>
    <div class="toast position-fixed bottom-0 end-0 p-3" role="status">Saved</div>
  </main>`;

new Tooltip('#save');
new Popover('#share');
document.getElementById('save').onclick = () => Toast.getOrCreateInstance('.toast').show();
