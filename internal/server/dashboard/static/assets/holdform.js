// The form that adds a hold, and the request that it makes.

import { h } from './dom.js';
import { DAY, duration, HOUR, MINUTE } from './time.js';

const UNITS = { minutes: MINUTE, hours: HOUR, days: DAY };

// What the form calls the API's fields.
const FIELDS = { nodeCount: '“Placeholders”', startAt: '“From”', podSelector: '“Real pods”', ttl: '“For”' };

// inFormWords leaves alone what stands in quotes, which the reader typed.
export const inFormWords = (message) =>
  message.replace(/"(?:\\.|[^"\\])*"|(?:the )?\b(nodeCount|startAt|podSelector|ttl)\b/g, (all, field) => FIELDS[field] ?? all);

// requestOf throws if the hold's times cannot work.
export function requestOf(form, { daemon, now }) {
  const length = form.get('length') * UNITS[form.get('unit')];
  const longest = daemon.maxHoldTTLSeconds * 1000;
  const start = form.get('startAt') ? new Date(form.get('startAt')) : undefined;
  if (length < 1000) throw new Error('“For” must be more than zero.');
  if (length > longest) throw new Error(`A hold can last ${duration(longest)} at most.`);
  if (start && start.getTime() + length <= now) throw new Error('That hold would already be over. Choose a later start, or leave “From” empty to start now.');
  return {
    [form.get('kind')]: Number(form.get('count')),
    ttl: `${Math.round(length / 1000)}s`,
    startAt: start?.toISOString(),
    podSelector: form.get('podSelector')?.trim(),
    reason: form.get('reason'),
  };
}

// A NodePool's floor counts its busy nodes, and the API refuses a selector for it.
export const needsSelector = ({ podSelector, workload, backend }) => !podSelector && !workload && backend !== 'nodePool';

export function holdForm() {
  let floor = false;
  return ({ settings }, { draw }, onsubmit, busy) => {
    function chooseKind(event) {
      floor = event.target.value === 'floor';
      draw();
    }
    return h('form.hold', { onsubmit, onreset: () => { floor = false; }, 'aria-label': 'Add a hold' },
      h('label', 'Placeholders', h('input', { name: 'count', type: 'number', min: 1, required: true })),
      h('label', 'As', h('select', { name: 'kind', onchange: chooseKind },
        h('option', { value: 'nodeCount' }, 'spare'), h('option', { value: 'floor' }, 'a floor'))),
      floor && needsSelector(settings) && h('label.whole', 'Real pods that count toward the floor, as a label selector',
        h('input', { name: 'podSelector', required: true, pattern: '.*\\S.*', placeholder: 'app=shop', autocomplete: 'off', autocapitalize: 'off' })),
      h('label', 'For', h('input', { name: 'length', type: 'number', value: 1, min: 0, step: 'any', required: true })),
      h('select', { name: 'unit', 'aria-label': 'Unit of time' }, Object.keys(UNITS).map((unit) => h('option', { selected: unit === 'hours' }, unit))),
      h('label.whole', 'Reason', h('input', { name: 'reason', maxlength: 256, autocomplete: 'off' })),
      h('label.whole', 'From (your time; empty is now)', h('input', { name: 'startAt', type: 'datetime-local' })),
      h('button.primary.whole', { type: 'submit', 'aria-disabled': busy && 'true' }, 'Add hold'));
  };
}
