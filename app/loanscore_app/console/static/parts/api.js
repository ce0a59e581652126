// Calls to the service.
//
// A call whose reply is lost is made again. That is safe, since the service answers a repeated
// ruling, proposal, tape or keyed file as it answered the first, and does nothing twice.
import { key } from "./session.js";

const UNAUTHORIZED = 401;
const TOO_MANY_REQUESTS = 429;
// A timeout, and a proxy that got no reply from the service.
const STATUSES_OF_A_LOST_REPLY = [408, 502, 504];
const PAUSES_IN_SECONDS = [0.5, 1, 2, 4];
// A page makes several calls at once, and a key with a low rate gets through one at a time.
const MOST_TRIES_UNDER_A_RATE = 20;

// The service answered with an error. `problem` is the document that says what is wrong.
class ServiceError extends Error {
  constructor(reply, problem) {
    super(problem?.detail ?? `The service answered ${reply.status}.`);
    this.status = reply.status;
    this.problem = problem ?? {};
    const isWorthWaiting = reply.headers.has("Retry-After") && reply.status < 500;
    this.isTemporary = isWorthWaiting || STATUSES_OF_A_LOST_REPLY.includes(reply.status);
  }
}

class LostReply extends Error {
  isTemporary = true;

  constructor() {
    super("The service cannot be reached. It is safe to try again.");
  }
}

// Says whether the service turned a request down, so that it surely did nothing.
export function isRefusal({ status, isTemporary }) {
  return status >= 400 && status < 500 && !isTemporary;
}

// Gives the header that carries a key. By default, that is the user's own.
export function authorization(secret = key) {
  return secret ? { Authorization: `Bearer ${secret}` } : {};
}

async function callOnce(path, { body, headers }) {
  const method = body === undefined ? "GET" : "POST";
  let reply;
  try {
    const begun = await fetch(path, { method, headers: { ...authorization(), ...headers }, body });
    // The whole reply is read here, since it may break off after its headers.
    reply = new Response(await begun.blob(), begun);
  } catch {
    throw new LostReply();
  }
  if (reply.ok) return reply;

  if (reply.status === UNAUTHORIZED && key) dispatchEvent(new Event("keyrefused"));
  throw new ServiceError(reply, await reply.json().catch(() => null));
}

// Gives the seconds to wait after so many tries, or undefined if it is time to give up.
function pauseAfter(error, tries) {
  if (!error.isTemporary) return undefined;
  if (error.status !== TOO_MANY_REQUESTS) return PAUSES_IN_SECONDS[tries - 1];
  return tries < MOST_TRIES_UNDER_A_RATE ? 1 + Math.random() / 4 : undefined;
}

// Gives the reply if it is a success, and throws otherwise. A call with a body is a POST.
export async function call(path, request = {}) {
  for (let tries = 1; ; tries++) {
    try {
      return await callOnce(path, request);
    } catch (error) {
      const seconds = pauseAfter(error, tries);
      if (seconds === undefined) throw error;
      await new Promise((resume) => setTimeout(resume, 1000 * seconds));
    }
  }
}

export async function get(path, headers) {
  const reply = await call(path, { headers });
  return reply.json();
}

// Under the second header, the service's advice is for a person who types, and not for a program.
export function postJson(path, value) {
  const headers = { "Content-Type": "application/json", "Loanscore-Console": "form" };
  return call(path, { body: JSON.stringify(value), headers });
}

export async function post(path, value) {
  const reply = await postJson(path, value);
  return reply.json();
}

// Under these headers, the service's messages speak of this file and of the page's controls.
export function headersOfFile(name, mediaType) {
  return {
    "Content-Type": mediaType,
    "Loanscore-Console": "file",
    "Loanscore-File-Name": encodeURIComponent(name),
  };
}

// Makes a query string of those parameters that have a value. An array gives one for each item.
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((item) => [name, item]),
  );
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}
