// A tab's storage holds only text. So a reply is kept there as a line of JSON for its summary, and
// then its scores, all compressed and written in base 64.

// Browsers give a tab about five million characters.
const MOST_BYTES = 4_000_000;
const LINE_FEED = "\n".charCodeAt(0);

function transformed(blob, transform) {
  return new Response(blob.stream().pipeThrough(transform)).blob();
}

async function bytesOf(blob) {
  return new Uint8Array(await blob.arrayBuffer());
}

// Gives null if the reply could never fit.
export async function pack({ summary, scores }) {
  const whole = new Blob([JSON.stringify(summary), "\n", scores]);
  const compressed = await transformed(whole, new CompressionStream("gzip"));
  if (compressed.size > MOST_BYTES) return null;
  const characters = Array.from(await bytesOf(compressed), (byte) => String.fromCharCode(byte));
  return btoa(characters.join(""));
}

export async function unpack(text) {
  const compressed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const whole = await transformed(new Blob([compressed]), new DecompressionStream("gzip"));
  const bytes = await bytesOf(whole);
  const lineEnd = bytes.indexOf(LINE_FEED);
  const summary = JSON.parse(await whole.slice(0, lineEnd).text());
  return { summary, scores: whole.slice(lineEnd + 1) };
}
