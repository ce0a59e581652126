// Send a file to be scored. A live one goes under an idempotency key, so it is never decided twice.
import { call, get, query } from "./api.js";

export const TYPES = {
  csv: "text/csv",
  tsv: "text/tab-separated-values",
  json: "application/json",
  parquet: "application/vnd.apache.parquet",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
const PAUSES_IN_SECONDS = [0.5, 1, 2, 4];
const PASSING_STATUSES = [408, 409, 429];

// The service has turned the file down, so nothing was decided and another try would not help.
export const isRefusal = ({ status }) => status >= 400 && status < 500 && !PASSING_STATUSES.includes(status);

export function stemAndKind(name) {
  const [, stem, ending = ""] = name.replace(/\.gz$/i, "").match(/^(.*?)(?:\.(\w+))?$/s);
  const named = ending.toLowerCase().replace(/^(xls[xm]?|ods)$/, "xlsx");
  return [stem, Object.hasOwn(TYPES, named) ? named : "csv"];
}

// Browsers offer SHA-256 only over HTTPS. This is enough, since the service refuses a key that comes with another body.
export async function checksum(blob) {
  const reader = blob.stream().getReader();
  let [first, second] = [1, 2];
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const bytes = piece.value;
    for (let at = 0; at < bytes.length; at++) {
      first = Math.imul(first ^ bytes[at], 0x01000193);
      second = Math.imul(second ^ bytes[at], 0x5bd1e995);
      second ^= second >>> 15;
    }
  }
  return [blob.size, first >>> 0, second >>> 0].map((part) => part.toString(36)).join("-");
}

// The key follows from all that the decisions depend on, so it is the same in another tab or on another day.
export async function idempotencyKey({ name, content, choices }) {
  const { version, model, strategy } = await retried(() => get("schema"));
  const [, kind] = stemAndKind(name);
  const circumstances = JSON.stringify([kind, choices, version, model, strategy]);
  return `console-${content}-${await checksum(new Blob([circumstances]))}`;
}

// Gives the reply's `summary`, and its `scores` as a file.
export function send(file, { name, choices, key }) {
  const [, kind] = stemAndKind(name);
  const headers = { "Content-Type": TYPES[kind], Accept: "multipart/form-data", ...(key && { "Idempotency-Key": key }) };
  return retried(async () => {
    const reply = await call(`predict/batch?${query(choices)}`, { body: file, headers });
    const parts = await reply.formData().catch(() => {
      throw new Error("The service's reply did not arrive whole.");
    });
    return { summary: JSON.parse(parts.get("summary")), scores: parts.get("scores") };
  });
}

async function retried(work) {
  for (const seconds of PAUSES_IN_SECONDS) {
    try {
      return await work();
    } catch (error) {
      if (isRefusal(error)) throw error;
    }
    await new Promise((resume) => setTimeout(resume, 1000 * seconds));
  }
  return work();
}
