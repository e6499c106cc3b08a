// The small parts that several pages use.

import { h } from './dom.js';
import { number } from './format.js';

const CIRCLE = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5';
const ICONS = {
  bad: 'M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4',
  warn: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
  unknown: `${CIRCLE}M6.25 6.5a1.75 1.75 0 1 1 2.6 1.5q-.85.45-.85 1.1M8 11.25v.01`,
  busy: `${CIRCLE}M8 11V5M5.5 7.5L8 5l2.5 2.5`,
  paused: `${CIRCLE}M6.5 5.75v4.5M9.5 5.75v4.5`,
  good: `${CIRCLE}M5.25 8.25l2 2l3.5-4`,
  idle: `${CIRCLE}M5.5 8h5`,
  note: `${CIRCLE}M8 7.5V11M8 5v.01`,
  theme: 'M13.5 9.6A6 6 0 1 1 6.4 2.5a5.4 5.4 0 0 0 7.1 7.1z',
  up: 'M4 12l8-8M6 4h6v6',
  down: 'M4 4l8 8M12 6v6H6',
  back: 'M9.5 3.5L5 8l4.5 4.5',
  forward: 'M6.5 3.5L11 8l-4.5 4.5',
};

export const icon = (name) => h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: ICONS[name] }));

export const badge = ({ tone, label }) => h('span.badge', { class: tone }, icon(tone), label);

export const notice = (tone, title, ...detail) =>
  h('div.notice', { class: tone }, icon(tone), h('p', title && h('strong', title, ' '), detail));

export const tile = (label, value, detail) => h('div.tile', h('dt', label), h('dd.figure', value), h('dd.detail', detail));

export const card = (id, title, aside, ...body) =>
  h('section.card', { id, 'aria-labelledby': `${id}-title` }, h('header', h('h2', { id: `${id}-title` }, title), aside), body);

export const empty = (...text) => h('p.empty', text);

export const facts = (pairs) => h('dl.facts', pairs.filter(Boolean).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

// choices is a row of buttons, of which one is pressed.
export const choices = (label, options, chosen, choose) =>
  h('div.choices', { role: 'group', 'aria-label': label }, options.map(([value, ...text]) =>
    h('button', { type: 'button', value, 'aria-pressed': String(value === chosen), onclick: () => choose(value) }, text)));

export const menu = (label, options, chosen, choose) =>
  h('select', { 'aria-label': label, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => h('option', { key: value, value, selected: value === chosen }, text)));

export const poolLink = (name) => h('a', { href: `#/pools/${name}` }, name);

// Drawing no more rows than this keeps typing quick, however many pools there are.
export const PAGE_SIZE = 50;

export const more = (limit, count, raise) => count > limit && h('div.more',
  `${number(limit)} of ${number(count)}`,
  h('button', { type: 'button', onclick: () => raise(limit + PAGE_SIZE) }, 'Show more'));

// pager steps through days, weeks or months. Its place is 0 at the present one.
export function pager(unit, place, turn, { least = -Infinity, most = Infinity }) {
  const button = (name, to, label, content) =>
    h('button', { type: 'button', name, 'aria-label': label, disabled: to < least || to > most, onclick: () => turn(to) }, content);
  return h('div.pager', { role: 'group', 'aria-label': `Choose the ${unit}` },
    button('earlier', place - 1, `Earlier ${unit}`, icon('back')),
    button('present', 0, null, 'Today'),
    button('later', place + 1, `Later ${unit}`, icon('forward')));
}

// prose sets what stands between backticks as code.
export const prose = (text) => text.split('`').map((part, i) => (i % 2 === 1 ? h('code', part) : part));

export const warmOfWanted = (warm, wanted, estimate) =>
  h('span.ratio', h('b', warm == null ? '?' : `${estimate ? '≈' : ''}${number(warm)}`), h('small', ` of ${number(wanted)}`));

// meter has a cell for each placeholder while there are few, and is one bar after that. What is missing is hollow.
export function meter(warm, wanted) {
  const cell = (kind, x, width) => h('rect', { class: kind, x: `${x}%`, width: `${width}%`, y: 1, height: 8, rx: 2 });
  const missing = warm == null ? 'unseen' : 'missing';
  const gap = wanted > 8 ? 1.8 : 3;
  let cells;
  if (wanted === 0) cells = cell('none', 0, 100);
  else if (wanted > 16) cells = [cell(missing, 0, 100), warm > 0 && cell('filled', 0, 100 * Math.min(1, warm / wanted))];
  else cells = Array.from({ length: wanted }, (_, i) => cell(i < warm ? 'filled' : missing, (i * (100 + gap)) / wanted, (100 + gap) / wanted - gap));
  return h('svg.meter', { 'aria-hidden': 'true' }, cells);
}

export function change(next, wanted) {
  const rises = next.wanted > wanted;
  return h('span.change', { title: next.reason }, icon(rises ? 'up' : 'down'), `${rises ? 'Up' : 'Down'} to ${number(next.wanted)}`);
}
