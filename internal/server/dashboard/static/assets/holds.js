// A pool's holds, and the form that adds one.

import { call, may, poolPath } from './api.js';
import { confirm } from './dialogs.js';
import { h } from './dom.js';
import { capital, number } from './format.js';
import { clock, relative } from './time.js';
import { badge, card, empty, notice } from './widgets.js';

const TONES = { scheduled: 'idle', warming: 'busy', capped: 'warn', ready: 'good' };

const newID = () => `dashboard-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;

export function holdsCard() {
  // The id lasts until a hold is accepted, so sending the form again after a lost answer cannot add a second one.
  let id = newID();
  let busy, answer;

  async function add(event, pool, app) {
    event.preventDefault();
    if (busy) return;
    const form = event.target;
    [busy, answer] = [true, null];
    app.draw();
    try {
      const hold = await call('POST', poolPath(pool.name, 'holds'), { id, ...requestOf(new FormData(form)) });
      const caveats = [hold.cap && hold.message, ...(hold.warnings ?? [])].filter(Boolean);
      answer = caveats.length > 0 ? notice('warn', 'Added.', caveats.map(capital).join('\n')) : notice('good', null, `Added ${hold.id}.`);
      id = newID();
      form.reset();
    } catch (failure) {
      answer = notice('bad', failure.status === 0 ? 'It is safe to try again.' : 'Not added.', capital(failure.message));
    }
    busy = false;
    await app.refresh();
  }

  async function release(hold, app) {
    const released = await confirm('Release this hold?', `${hold.id} stops asking for capacity at once.`, 'Release',
      () => call('DELETE', poolPath(hold.pool, 'holds', hold.id)));
    if (released) answer = notice('good', null, `Released ${hold.id}.`);
    await app.refresh();
  }

  return (pool, app) => {
    const { holds } = pool.status;
    const unreadable = pool.status.conditions.some(({ type }) => type === 'RecordUnreadable');
    if (unreadable) return card('holds', 'Holds', null, empty('Unknown while the record cannot be read.'));
    const writer = may(app.daemon.caller, 'requester');
    return card('holds', 'Holds', !writer && h('small', 'A requester’s token can add one'),
      holds.length === 0 ? empty('No holds.') : h('ul.items.long', { tabindex: 0, 'aria-label': 'Holds' },
        holds.map((hold) => item(hold, pool.zone, app.now, writer && (() => release(hold, app))))),
      writer && holdForm((event) => add(event, pool, app), busy),
      h('div.answer', { role: 'status' }, answer));
  };
}

function requestOf(form) {
  const start = form.get('startAt');
  return {
    [form.get('kind')]: Number(form.get('count')),
    ttl: form.get('ttl').trim(),
    startAt: start ? new Date(start).toISOString() : undefined,
    reason: form.get('reason'),
  };
}

function item(hold, zone, now, release) {
  const when = (at) => `${relative(at, now)} (${clock(Date.parse(at), now, zone)})`;
  return h('li', { key: hold.id },
    h('span.amount', number(hold.floor || hold.nodeCount)),
    h('div',
      h('p.line', h('b', hold.id), hold.floor > 0 && h('span.tag', 'floor'), badge({ tone: TONES[hold.state] ?? 'unknown', label: capital(hold.state) })),
      hold.reason && h('p.hold-reason', hold.reason),
      // A warming hold's message repeats the pool's condition.
      !hold.ready && h('small', hold.state === 'warming' ? `${number(hold.warm)} of ${number(hold.wanted)} warm` : capital(hold.message)),
      h('small', `Expires ${when(hold.expiresAt)}`, hold.by && ` · by ${hold.by}`)),
    release && h('button', { type: 'button', onclick: release, 'aria-label': `Release ${hold.id}` }, 'Release'));
}

function holdForm(onsubmit, busy) {
  return h('form.hold', { onsubmit, 'aria-label': 'Add a hold' },
    h('label', 'Placeholders', h('input', { name: 'count', type: 'number', min: 1, required: true })),
    h('label', 'As', h('select', { name: 'kind' }, h('option', { value: 'nodeCount' }, 'spare'), h('option', { value: 'floor' }, 'a floor'))),
    h('label', 'For', h('input', { name: 'ttl', value: '1h', required: true, autocomplete: 'off', title: 'Such as 90m, 4h or 2d' })),
    h('label.whole', 'Reason', h('input', { name: 'reason', maxlength: 256, autocomplete: 'off' })),
    h('label.most', 'From (your time; empty is now)', h('input', { name: 'startAt', type: 'datetime-local' })),
    h('button.primary', { type: 'submit', 'aria-disabled': busy && 'true' }, 'Add hold'));
}
