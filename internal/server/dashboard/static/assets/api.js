// The API's client. The token lasts as long as the tab and is never a cookie, so no other site can write with it.

// A write waits longer than the daemon does for the cluster, whose error says more.
const READ_MS = 6000;
const WRITE_MS = 15_000;
const REUSE_MS = 9000;
const TOKEN = 'forewarm.token';

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

// A status of 0 means that there was no usable answer.
class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(method, path, body, bearer, read) {
  const headers = {};
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers['Content-Type'] = 'application/json';

  let response, answer;
  try {
    const signal = AbortSignal.timeout(method === 'GET' ? READ_MS : WRITE_MS);
    response = await fetch(`api/v1/${path}`, { method, headers, signal, cache: 'no-store', body: JSON.stringify(body) });
    answer = await (response.ok ? read(response) : response.json());
  } catch {
    throw new Failure(0, response ? `The answer (HTTP ${response.status}) was cut short, or was not Forewarm’s.` : 'The daemon did not answer.');
  }
  if (!response.ok) {
    throw new Failure(response.status, [answer.detail ?? `HTTP ${response.status}`, ...(answer.errors ?? [])].join('\n'));
  }
  return answer;
}

export const call = (method, path, body, bearer = token.get()) => request(method, path, body, bearer, (response) => response.json());

export const get = (path) => call('GET', path);

// recent returns a get for a long answer, which it reuses for a few seconds while the path stays the same.
export function recent() {
  let last;
  return async (path) => {
    if (last?.path === path && performance.now() - last.at < REUSE_MS) return last.answer;
    last = { path, answer: await get(path), at: performance.now() };
    return last.answer;
  };
}

// download fetches the file itself, because a link cannot carry the token.
export async function download(path, name) {
  const href = URL.createObjectURL(await request('GET', path, undefined, token.get(), (response) => response.blob()));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REUSE_MS);
}

export const poolPath = (...parts) => ['pools', ...parts.map(encodeURIComponent)].join('/');

const ROLES = ['viewer', 'requester', 'admin'];

export const may = (caller, role) => ROLES.indexOf(caller.role) >= ROLES.indexOf(role);
