// Calls to the service.
import { key } from "./session.js";

export const authorization = (secret = key) => (secret ? { Authorization: `Bearer ${secret}` } : {});

export async function call(path, { body, headers } = {}) {
  const method = body === undefined ? "GET" : "POST";
  const reply = await fetch(path, { method, headers: { ...authorization(), ...headers }, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && key) dispatchEvent(new Event("keyrefused"));
  const problem = await reply.json().catch(() => null);
  const error = new Error(problem?.detail ?? `The service answered ${reply.status}.`);
  throw Object.assign(error, { status: reply.status, faults: problem?.errors ?? [] });
}

export const get = async (path, headers) => (await call(path, { headers })).json();
export const post = async (path, value) =>
  (await call(path, { body: JSON.stringify(value), headers: { "Content-Type": "application/json" } })).json();
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
