// Send a file to be scored. A live one goes under an idempotency key, so it is never decided twice.
import { call, get, headersOfFile, query } from "../parts/api.js";
import { MEDIA_TYPES, splitFileName } from "../parts/files.js";

// These are the multipliers of the hashes FNV-1a and MurmurHash2.
const FNV_PRIME = 0x01000193;
const MURMUR_MULTIPLIER = 0x5bd1e995;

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
  const { version, model, strategy } = await get("schema");
  const { kind } = splitFileName(name);
  const circumstances = new Blob([JSON.stringify([kind, choices, version, model, strategy])]);
  return `console-${content}-${await checksum(circumstances)}`;
}

// Gives the reply's `summary`, and its `scores` as a file.
export async function send(file, { name, choices, key }) {
  const { kind } = splitFileName(name);
  const headers = { ...headersOfFile(name, MEDIA_TYPES[kind]), Accept: "multipart/form-data" };
  if (key) headers["Idempotency-Key"] = key;

  const path = `predict/batch?${query({ ...choices, as_sent: true })}`;
  const parts = await (await call(path, { body: file, headers })).formData();
  return { summary: JSON.parse(parts.get("summary")), scores: parts.get("scores") };
}
