// Instants are milliseconds. A zone is an IANA name, or undefined for the browser's own.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function duration(ms) {
  const seconds = Math.round(Math.abs(ms) / 1000);
  const pair = (count, per, large, small) => `${Math.floor(count / per)}\u00a0${large}` + (count % per ? ` ${count % per}\u00a0${small}` : '');
  if (seconds < 100 && seconds !== 60) return `${seconds}\u00a0s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes}\u00a0min`;
  if (minutes <= 24 * 60) return pair(minutes, 60, 'h', 'min');
  return pair(Math.round(minutes / 60), 24, 'd', 'h');
}

export function relative(text, now) {
  const ahead = Date.parse(text) - now;
  if (Math.abs(ahead) < 1000) return 'now';
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(ahead)} ago`;
}

const formats = new Map();

function formatIn(timeZone) {
  if (!formats.has(timeZone)) {
    const parts = { weekday: 'short', day: 'numeric', month: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
    formats.set(timeZone, new Intl.DateTimeFormat('en', { ...parts, timeZone }));
  }
  return formats.get(timeZone);
}

// The daemon's zone database can be newer than the browser's.
export function knownZone(zone) {
  try {
    formatIn(zone);
    return zone;
  } catch {
    return 'UTC';
  }
}

// wall reads the zone's clock.
export function wall(at, zone) {
  const { weekday, day, month, hour, minute } = Object.fromEntries(formatIn(zone).formatToParts(at).map((part) => [part.type, part.value]));
  return { weekday, date: `${day} ${month}`, time: `${hour}:${minute}`, minutes: hour * 60 + Number(minute) };
}

// clock names an instant with as much of its date as is needed. A page names the pool's zone once; the browser's is named each time.
export function clock(at, now, zone) {
  const { weekday, date, time } = wall(at, zone);
  const label = zone ? '' : ' your time';
  if (Math.abs(at - now) >= 6 * DAY) return `${date} ${time}${label}`;
  return date === wall(now, zone).date ? `${time}${label}` : `${weekday} ${time}${label}`;
}

export function midnightBefore(at, zone) {
  let midnight = nextMidnight(at - 2 * DAY, zone);
  for (let next; (next = nextMidnight(midnight, zone)) <= at;) midnight = next;
  return midnight;
}

// nextMidnight searches, because a change of the clocks makes a day longer or shorter, and can skip 00:00 itself.
export function nextMidnight(at, zone) {
  const today = wall(at, zone).date;
  let low = Math.floor(at / MINUTE);
  let high = low + 27 * 60;
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (wall(middle * MINUTE, zone).date === today) low = middle;
    else high = middle;
  }
  return high * MINUTE;
}
