// Labels in the place of columns' names, and amounts with their currency.
import { inputValue, NO_FIGURE } from "./formats.js";

const PLAIN_NUMBER = /^-?\d+(\.\d\d?)?$/;

// It is made from a `legend` of the service's. With none, it shows names and bare numbers.
export class Legend {
  constructor({ labels = {}, currency = "", money = [], amount, term, formulas = {} } = {}) {
    this.labels = new Map(Object.entries(labels));
    this.currency = currency;
    this.moneyFields = new Set(money);
    this.amountField = amount;
    this.termField = term;
    this.formulas = new Map(Object.entries(formulas));
  }

  label = (name) => this.labels.get(name) ?? name;

  labelInList = (list, name) => this.labels.get(`${list}.${name}`) ?? name;

  // Writes a sum to the nearest unit.
  money = (sum) => this.#written(sum, { maximumFractionDigits: 0 });

  // Writes a sum with its cents, if it has any.
  exactMoney = (sum) =>
    this.#written(sum, {
      minimumFractionDigits: 2,
      maximumFractionDigits: 2,
      trailingZeroDisplay: "stripIfInteger",
    });

  // Writes a sum for a chart's axis, as in $1.5M.
  shortMoney = (sum) => this.#written(sum, { notation: "compact", maximumSignificantDigits: 3 });

  // Writes a sum as it was sent. Text that is more than a plain number is left as it is.
  sentMoney = (value) =>
    PLAIN_NUMBER.test(String(value)) ? this.exactMoney(Number(value)) : inputValue(value);

  // Writes a field's value as it was sent.
  value = (name, value) => (this.moneyFields.has(name) ? this.sentMoney(value) : inputValue(value));

  // A sign stands against the figure, as in $5,000, and a code apart, as in USD 5,000.
  #written(sum, style) {
    if (sum == null) return NO_FIGURE;
    const figure = Math.abs(sum).toLocaleString("en", style);
    const minus = sum < 0 && /[1-9]/.test(figure) ? "−" : "";
    const space = /\p{L}$/u.test(this.currency) ? "\u00a0" : "";
    return `${minus}${this.currency}${space}${figure}`;
  }
}
