// Numbers, times and inputs as text.

export const NO_FIGURE = "–";
const MOST_PERCENT_DIGITS = 4;
const MOST_DECIMALS = 4;

// It adds digits where rounding would make a certainty of a chance, as 100.0% would of 0.9996.
export function percent(value, digits = 1) {
  if (value == null) return NO_FIGURE;
  const text = (100 * value).toFixed(digits);
  const seemsCertain = value > 0 && value < 1 && [0, 100].includes(Number(text));
  if (!seemsCertain) return `${text}%`;
  if (digits < MOST_PERCENT_DIGITS) return percent(value, digits + 1);
  return value > 0.5 ? "over 99.9999%" : "under 0.0001%";
}

export function fixed(value, digits = 3) {
  return value == null ? NO_FIGURE : value.toFixed(digits);
}

// Writes a count or an amount, with commas between its thousands.
export function count(value, mostDigits = 0) {
  if (value == null) return NO_FIGURE;
  return value.toLocaleString("en", { maximumFractionDigits: mostDigits });
}

// Writes "1 loan" or "2 loans".
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

// Writes a cutoff or a rate with the digits that it was given, and no zeros after them.
export function exactPercent(value) {
  return value == null ? NO_FIGURE : `${count(100 * value, 3)}%`;
}

// Writes a percentage with enough digits to tell it from another, such as the cutoff.
export function percentBeside(value, other) {
  const gap = Math.abs(value - other) * 100;
  for (let digits = 1; digits < MOST_PERCENT_DIGITS; digits++) {
    if (gap > 10 ** -digits) return percent(value, digits);
  }
  return percent(value, MOST_PERCENT_DIGITS);
}

// Writes one of the service's times, which are in UTC, to the minute.
export function time(isoTime) {
  const date = isoTime.slice(0, 10);
  const hoursAndMinutes = isoTime.slice(11, 16);
  return `${date} ${hoursAndMinutes} UTC`;
}

export function waitedFor(isoTime) {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(isoTime)) / 60_000));
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return counted(Math.floor(hours / 24), "day");
  if (minutes === 0) return "under a minute";
  return hours > 0 ? counted(hours, "hour") : counted(minutes, "minute");
}

export function inputValue(value) {
  if (value == null || value === "") return "empty";
  if (Array.isArray(value)) return counted(value.length, "record");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

// Writes a value that may have been worked out, without the long tail of digits that dividing gives.
export function roundedValue(value) {
  if (typeof value !== "number") return inputValue(value);
  const isLarge = Math.abs(value) >= 1;
  return String(Number(isLarge ? value.toFixed(MOST_DECIMALS) : value.toPrecision(MOST_DECIMALS)));
}

// Formats a value, or gives null if there is none, so that its tile is left out.
export function ifGiven(value, format) {
  return value == null ? null : format(value);
}
