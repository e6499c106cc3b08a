// Sums a pool up in a word and a tone. Each tone has its own shape as well as its colour.

import { words } from './format.js';

const TONES = ['bad', 'unknown', 'warn', 'busy', 'paused', 'good', 'idle', 'note'];

const SEVERITY_TONES = { error: 'bad', warning: 'warn', waiting: 'busy', info: 'note' };

const LABELS = { ImageCacheDegraded: 'Cache degraded', CircuitBreakerOpen: 'Breaker open', LeadTimeTooShort: 'Lead too short' };

export const rank = (state) => TONES.indexOf(state.tone);

export const needsAttention = (state) => rank(state) <= TONES.indexOf('warn');

// findings lists a pool's conditions with the daemon's advice on each, worst first.
export function findings({ conditions, advice }) {
  return conditions.map(({ type, message }, i) => {
    const { severity, cause, fix } = advice[i];
    const label = severity === 'waiting' ? 'Waiting for nodes' : LABELS[type] ?? words(type);
    return { type, tone: SEVERITY_TONES[severity] ?? 'bad', label, cause, fix, message };
  }).sort((a, b) => rank(a) - rank(b));
}

export function stateOf({ wanted, warm, suspended }, [worst]) {
  if (worst?.tone === 'bad') return worst;
  if (warm == null) return { tone: 'unknown', label: 'Unknown' };
  if (worst?.tone === 'warn') return worst;
  if (suspended) return { tone: 'paused', label: 'Suspended' };
  if (warm < wanted) return { tone: 'busy', label: 'Warming' };
  return wanted > 0 ? { tone: 'good', label: 'Ready' } : { tone: 'idle', label: 'Idle' };
}
