// Calls to the service.
import { key } from "./session.js";

const UNAUTHORIZED = 401;

// The service answered with an error. `faults` says what is wrong with each field, if it said.
class ServiceError extends Error {
  constructor(status, problem) {
    super(problem?.detail ?? `The service answered ${status}.`);
    this.status = status;
    this.faults = problem?.errors ?? [];
  }
}

// Gives the header that carries a key. By default, that is the user's own.
export function authorization(secret = key) {
  return secret ? { Authorization: `Bearer ${secret}` } : {};
}

// Gives the reply if it is a success, and throws otherwise. A call with a body is a POST.
export async function call(path, { body, headers } = {}) {
  const method = body === undefined ? "GET" : "POST";
  let reply;
  try {
    reply = await fetch(path, { method, headers: { ...authorization(), ...headers }, body });
  } catch {
    throw new Error("The service cannot be reached.");
  }
  if (reply.ok) return reply;

  if (reply.status === UNAUTHORIZED && key) dispatchEvent(new Event("keyrefused"));
  const problem = await reply.json().catch(() => null);
  throw new ServiceError(reply.status, problem);
}

export async function get(path, headers) {
  const reply = await call(path, { headers });
  return reply.json();
}

export async function post(path, value, otherHeaders = {}) {
  const headers = { "Content-Type": "application/json", ...otherHeaders };
  const reply = await call(path, { body: JSON.stringify(value), headers });
  return reply.json();
}

// Makes a query string of those parameters that have a value.
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return new URLSearchParams(given);
}
