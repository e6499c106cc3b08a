// A pool's holds, and adding and releasing one.

import { call, may, poolPath } from './api.js';
import { confirm } from './dialogs.js';
import { h } from './dom.js';
import { capital, number } from './format.js';
import { holdForm, inFormWords, requestOf } from './holdform.js';
import { outcomeNotice } from './outcome.js';
import { clock, relative } from './time.js';
import { badge, card, empty } from './widgets.js';

const TONES = { scheduled: 'idle', warming: 'busy', capped: 'warn', ready: 'good' };

const newID = () => `dashboard-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;

export function holdsCard() {
  // A request keeps its id until it is accepted. So sending it again after a lost answer adds no second hold, and a
  // different request replaces none.
  const ids = new Map();
  const outcome = outcomeNotice();
  const form = holdForm();
  let busy;

  async function send(request, pool) {
    const key = JSON.stringify(request);
    if (!ids.has(key)) ids.set(key, newID());
    const hold = await call('POST', poolPath(pool.name, 'holds'), { id: ids.get(key), ...request });
    ids.delete(key);
    return hold;
  }

  async function add(event, pool, app) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    outcome.clear();
    app.draw();
    try {
      const hold = await send(requestOf(new FormData(event.target), app), pool);
      const caveats = [hold.cap && hold.message, ...(hold.warnings ?? [])].filter(Boolean);
      outcome.say(caveats.length > 0 ? 'warn' : 'good', `Added ${hold.id}.`, caveats, ({ status }) => status.holds.some(({ id }) => id === hold.id));
      event.target.reset();
    } catch ({ status, message }) {
      if (status === 0 || status >= 500) outcome.say('bad', 'The hold may have been added.', [message, 'Sending the same hold again is safe.']);
      else outcome.say('bad', 'Not added.', [inFormWords(message)]);
    }
    busy = false;
    await app.refresh();
  }

  async function release(hold, app) {
    const released = await confirm('Release this hold?', `${hold.id} stops asking for capacity at once.`, 'Release',
      () => call('DELETE', poolPath(hold.pool, 'holds', hold.id)));
    if (released) outcome.say('good', `Released ${hold.id}.`, released.warnings ?? [], ({ status }) => status.holds.every(({ id }) => id !== hold.id));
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
      writer && form(pool, app, (event) => add(event, pool, app), busy),
      outcome.view(pool, app));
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
