// A reply's summary and scores as compressed text, which is all that a tab's storage can hold.
const MOST_BYTES = 4_000_000; // Browsers give a tab about five million characters.

const through = (blob, transform) => new Response(blob.stream().pipeThrough(transform)).blob();

// Gives null if it could never fit.
export async function pack({ summary, scores }) {
  const compressed = await through(new Blob([JSON.stringify(summary), "\n", scores]), new CompressionStream("gzip"));
  if (compressed.size > MOST_BYTES) return null;
  const bytes = new Uint8Array(await compressed.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export async function unpack(text) {
  const compressed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const whole = await through(new Blob([compressed]), new DecompressionStream("gzip"));
  const lineEnd = new Uint8Array(await whole.arrayBuffer()).indexOf("\n".charCodeAt(0));
  return { summary: JSON.parse(await whole.slice(0, lineEnd).text()), scores: whole.slice(lineEnd + 1) };
}
