// Calls to the service. The key is kept for this tab alone.
const KEY = "loanscore-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => (key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY));
export const authorization = () => (hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {});

export async function call(path, { body, headers } = {}) {
  const method = body === undefined ? "GET" : "POST";
  const reply = await fetch(path, { method, headers: { ...authorization(), ...headers }, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && hasKey()) dispatchEvent(new Event("keyrefused"));
  const problem = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: reply.status, faults: problem.errors ?? [] });
}

export const get = async (path) => (await call(path)).json();
export const post = async (path, value) =>
  (await call(path, { body: JSON.stringify(value), headers: { "Content-Type": "application/json" } })).json();
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
