// A figure that is missing reads as unknown, never as zero.

function formatter(options) {
  const format = new Intl.NumberFormat('en', options);
  return (value) => (value == null ? 'unknown' : format.format(value));
}

export const number = formatter({ maximumFractionDigits: 0, maximumSignificantDigits: 3, roundingPriority: 'morePrecision' });
export const compact = formatter({ notation: 'compact', maximumSignificantDigits: 3 });
export const percent = formatter({ style: 'percent', maximumFractionDigits: 1 });
// Prices name no currency. A small amount keeps two digits, so that it never reads as free.
const cents = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const small = formatter({ maximumSignificantDigits: 2 });
export const money = (value) => (value > 0 && value < 0.0995 ? small(value) : cents(value));

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const ORIGINS = { file: 'File', api: 'API', warmpool: 'WarmPool' };
export const originName = (origin) => ORIGINS[origin.toLowerCase()] ?? origin;

// words turns ImageCacheDegraded into "Image cache degraded".
export const words = (name) => capital(name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`));
