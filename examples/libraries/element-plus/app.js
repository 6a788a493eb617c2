import 'element-plus/dist/index.css';
import * as E from 'element-plus';
import { createApp, h, reactive } from 'vue';

const state = reactive({ dialog: false, drawer: false, fruit: '', tab: '1', open: [], volume: 30 });
const bound = (key, more) => ({ modelValue: state[key], 'onUpdate:modelValue': (value) => { state[key] = value; }, ...more });
const button = (name, onClick) => h(E.ElButton, { onClick }, () => name);

createApp(() => h('main', { style: 'padding: 16px; max-width: 320px' }, [
  button('Dialog', () => { state.dialog = true; }),
  button('Drawer', () => { state.drawer = true; }),
  h(E.ElTooltip, { content: 'Saves the draft' }, () => button('Save', () => E.ElMessage('Saved'))),
  h(E.ElDropdown, { trigger: 'click' }, {
    default: () => button('Menu'),
    dropdown: () => h(E.ElDropdownMenu, () => ['Copy', 'Move'].map((name) => h(E.ElDropdownItem, () => name))),
  }),
  h(E.ElDialog, bound('dialog', { title: 'Rename' }), () => button('Done', () => { state.dialog = false; })),
  h(E.ElDrawer, bound('drawer', { title: 'Filters' }), () => 'None yet'),
  h(E.ElSelect, bound('fruit', { ariaLabel: 'Fruit' }), () => ['apple', 'pear'].map((value) => h(E.ElOption, { value }))),
  h(E.ElCollapse, bound('open'), () => h(E.ElCollapseItem, { title: 'Details', name: 'a' }, () => 'More words')),
  h(E.ElTabs, bound('tab'), () => ['1', '2'].map((name) => h(E.ElTabPane, { name, label: `Page ${name}` }, () => `About ${name}`))),
  h(E.ElSlider, bound('volume')),
])).mount('#root');
