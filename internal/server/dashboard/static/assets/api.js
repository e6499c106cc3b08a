// The API's client. The token lasts as long as the tab and is never a cookie, so no other site can write with it.

// A write waits longer than the daemon does for the cluster, whose error says more.
const READ_MS = 6000;
const WRITE_MS = 15_000;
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

export async function call(method, path, body, bearer = token.get()) {
  const headers = {};
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers['Content-Type'] = 'application/json';

  let response, answer;
  try {
    const signal = AbortSignal.timeout(method === 'GET' ? READ_MS : WRITE_MS);
    response = await fetch(`api/v1/${path}`, { method, headers, signal, cache: 'no-store', body: JSON.stringify(body) });
    answer = await response.json();
  } catch {
    throw new Failure(0, response ? `The answer (HTTP ${response.status}) was cut short, or was not Forewarm’s.` : 'The daemon did not answer.');
  }
  if (!response.ok) {
    throw new Failure(response.status, [answer.detail ?? `HTTP ${response.status}`, ...(answer.errors ?? [])].join('\n'));
  }
  return answer;
}

export const get = (path) => call('GET', path);

export const poolPath = (...parts) => ['pools', ...parts.map(encodeURIComponent)].join('/');

const ROLES = ['viewer', 'requester', 'admin'];

export const may = (caller, role) => ROLES.indexOf(caller.role) >= ROLES.indexOf(role);
