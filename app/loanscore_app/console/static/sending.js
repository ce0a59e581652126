// Send a file to be scored. A live one goes under an idempotency key, so it is never decided twice.
import { call, get, query } from "./api.js";

export const MEDIA_TYPES = {
  csv: "text/csv",
  tsv: "text/tab-separated-values",
  json: "application/json",
  parquet: "application/vnd.apache.parquet",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
const WORKBOOK_ENDINGS = ["xls", "xlsx", "xlsm", "ods"];
const PAUSES_IN_SECONDS = [0.5, 1, 2, 4];
// A timeout, a first try that is still being logged, and too many requests.
const TEMPORARY_STATUSES = [408, 409, 429];
// These are the multipliers of the hashes FNV-1a and MurmurHash2.
const FNV_PRIME = 0x01000193;
const MURMUR_MULTIPLIER = 0x5bd1e995;

// Says whether the service turned a file down. If so, nothing was decided, and no retry would help.
export function isRefusal({ status }) {
  const isCallersFault = status >= 400 && status < 500;
  return isCallersFault && !TEMPORARY_STATUSES.includes(status);
}

// Gives a file's name without its ending, as its `stem`. Its `kind` is a key of MEDIA_TYPES.
export function splitFileName(name) {
  const unzipped = name.replace(/\.gz$/i, "");
  const { stem, ending = "" } = unzipped.match(/^(?<stem>.*?)(?:\.(?<ending>\w+))?$/s).groups;
  return { stem, kind: kindOf(ending.toLowerCase()) };
}

function kindOf(ending) {
  if (WORKBOOK_ENDINGS.includes(ending)) return "xlsx";
  return Object.hasOwn(MEDIA_TYPES, ending) ? ending : "csv";
}

// Gives a blob's size and two quick hashes of it, as text. Browsers offer SHA-256 only over HTTPS.
// This is enough, since the service refuses a key that comes with another body.
export async function checksum(blob) {
  const reader = blob.stream().getReader();
  let first = 1;
  let second = 2;
  while (true) {
    const { done, value: bytes } = await reader.read();
    if (done) break;
    for (let place = 0; place < bytes.length; place++) {
      first = Math.imul(first ^ bytes[place], FNV_PRIME);
      second = Math.imul(second ^ bytes[place], MURMUR_MULTIPLIER);
      second ^= second >>> 15;
    }
  }
  const unsigned = (hash) => hash >>> 0;
  return [blob.size, unsigned(first), unsigned(second)].map((part) => part.toString(36)).join("-");
}

// The key follows from all that the decisions depend on. So it is the same in another tab, or on
// another day. `content` is the file's checksum.
export async function idempotencyKey({ name, content, choices }) {
  const { version, model, strategy } = await withRetries(() => get("schema"));
  const { kind } = splitFileName(name);
  const circumstances = new Blob([JSON.stringify([kind, choices, version, model, strategy])]);
  return `console-${content}-${await checksum(circumstances)}`;
}

// Gives the reply's `summary`, and its `scores` as a file.
export function send(file, { name, choices, key }) {
  const { kind } = splitFileName(name);
  const headers = {
    "Content-Type": MEDIA_TYPES[kind],
    Accept: "multipart/form-data",
    // Under these two, the service's messages speak of this file and of the page's controls.
    "Loanscore-Console": "file",
    "Loanscore-File-Name": encodeURIComponent(name),
  };
  if (key) headers["Idempotency-Key"] = key;

  return withRetries(async () => {
    const reply = await call(`predict/batch?${query(choices)}`, { body: file, headers });
    const parts = await reply.formData().catch(() => {
      throw new Error("The service's reply did not arrive whole.");
    });
    return { summary: JSON.parse(parts.get("summary")), scores: parts.get("scores") };
  });
}

async function withRetries(work) {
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
