// The columns that say how some loans have done. Several of the book's tables have them.
import { count, percent } from "../parts/formats.js";
import { figure } from "../parts/tables.js";

export const RESULT_HEADINGS = ["Loans", "Lent", "Lost", "Loans judged", "Predicted", "Defaulted"];

export function resultCells(results, legend) {
  return [
    figure(results.loans, count),
    figure(results.amount, legend.money),
    figure(results.loss, legend.money),
    figure(results.judged, count),
    figure(results.predicted_rate, percent),
    figure(results.observed_rate, percent),
  ];
}
