// Calls to the service. The key is kept for this tab alone.
const KEY = "loanscore-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const setKey = (key) => (key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY));
export const authorization = () => (hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {});

export async function call(path, { body, type } = {}) {
  const headers = { ...authorization(), ...(type && { "Content-Type": type }) };
  const reply = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` }));
  throw Object.assign(new Error(problem.detail), { faults: problem.errors ?? [] });
}

export const get = async (path) => (await call(path)).json();
export const post = async (path, value) =>
  (await call(path, { body: JSON.stringify(value), type: "application/json" })).json();
