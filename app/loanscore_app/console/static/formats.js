// Numbers, times and inputs as text.

export const NO_FIGURE = "–";
const MOST_PERCENT_DIGITS = 4;
const MOST_DECIMALS = 4;

export function percent(value, digits = 1) {
  return value == null ? NO_FIGURE : `${(100 * value).toFixed(digits)}%`;
}

export function fixed(value, digits = 3) {
  return value == null ? NO_FIGURE : value.toFixed(digits);
}

// Writes a count or an amount, with commas between its thousands.
export function count(value, mostDigits = 0) {
  if (value == null) return NO_FIGURE;
  return value.toLocaleString("en", { maximumFractionDigits: mostDigits });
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

export function inputValue(value) {
  if (value == null || value === "") return "empty";
  if (Array.isArray(value)) return `${count(value.length)} record${value.length === 1 ? "" : "s"}`;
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
