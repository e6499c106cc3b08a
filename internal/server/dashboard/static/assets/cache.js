// A pool's image cache, its errors and warm-up steps by node, and its circuit breaker.

import { call, may, poolPath } from './api.js';
import { confirm } from './dialogs.js';
import { h } from './dom.js';
import { capital, number, plural } from './format.js';
import { duration } from './time.js';
import { badge, card, empty, facts } from './widgets.js';

export function cacheCard(pool, { daemon, now }, report) {
  const { known, daemonSet: pods, circuitBreaker: breaker } = pool.status;
  const { images, circuitBreakerEnabled: byHand } = pool.settings;
  if (images.length === 0 && pods.totalPods === 0 && !byHand) {
    return !pool.status.frozen && card('cache', 'Image cache', null, empty('This pool caches no images.'));
  }

  const counts = `${number(pods.readyPods)} marked ready, ${number(pods.pendingPods)} pending, ${number(pods.degradedPods)} degraded`;
  return card('cache', 'Image cache', known && h('small', plural(pods.totalPods, 'node')),
    facts([
      images.length > 0 && ['Images', images.map((image) => h('code.block', image))],
      ['Nodes', known ? counts : 'unknown'],
      ['Circuit breaker', h('span.line',
        badge(breakerState(known, breaker)),
        may(daemon.caller, 'admin') && h('button', { id: 'breaker', type: 'button', onclick: () => report(switchBreaker(pool.name, !byHand), ({ settings }) => settings.circuitBreakerEnabled !== byHand) },
          byHand ? 'Close it' : breaker.open ? 'Keep it open' : 'Open it'))],
    ]),
    known && nodes(pods, now));
}

function breakerState(known, { open, automatic }) {
  if (!known) return { tone: 'unknown', label: 'Unknown' };
  if (!open) return { tone: 'good', label: 'Closed' };
  return { tone: 'warn', label: automatic ? 'Opened by itself' : 'Opened by hand' };
}

// nodes lists those that have an error or an unfinished step, errors first.
function nodes({ failures, steps = [] }, now) {
  const errors = Map.groupBy(failures, ({ node }) => node);
  const progress = new Map(steps.map((step) => [step.node, step]));
  const names = [...new Set([...errors.keys(), ...progress.keys()])];
  return names.length > 0 && h('ul.items.long', { tabindex: 0, 'aria-label': 'Nodes that are not ready' }, names.map((node) =>
    h('li', { key: node }, h('div',
      h('p.line', h('b', node || 'No pod'), errors.has(node) && badge({ tone: 'bad', label: plural(errors.get(node).length, 'error') })),
      progress.has(node) && stepLine(progress.get(node), now),
      errors.get(node)?.map(({ image, step, cause }) =>
        [image && h('code.block', image), h('small', step ? `Step ${step}: ${cause}` : capital(cause))])))));
}

const stepLine = ({ step, number: place, of, state, since }, now) =>
  h('p', `Step ${place} of ${of}, ${step}: ${state.toLowerCase()}`, since && ` for ${duration(now - Date.parse(since))}`);

function switchBreaker(name, enabled) {
  const verb = enabled ? 'Open' : 'Close';
  const consequence = enabled
    ? 'Every node is marked ready, whatever it has pulled. Pods that wait for the images are scheduled, and may start cold.'
    : 'Only nodes that hold the images stay marked ready. Pods with the hard affinity wait for those.';
  return confirm(`${verb} the breaker of ${name}?`, consequence, verb, () => call('PUT', poolPath(name, 'circuit-breaker'), { enabled }));
}
