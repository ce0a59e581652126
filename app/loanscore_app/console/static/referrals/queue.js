// Calls for the one queue, which covers all of a key's products.
import { get, query } from "../parts/api.js";
import { addressOfProduct, SERVICE } from "../parts/products.js";
import { addressOf } from "../parts/widgets.js";

// A filter has any of `product`, `topic` and `days`.
function routeOf(name, { product }) {
  return product ? `${SERVICE}products/${product}/${name}` : SERVICE + name;
}

// Gives the `referrals` that follow a decision, and where the `next` page begins.
export async function referralsAfter(after, filter, limit) {
  const { topic, days } = filter;
  const page = await get(`${routeOf("referrals", filter)}?${query({ topic, days, after, limit })}`);
  // A long search may stop before it has found one.
  const hasOnlySearched = page.referrals.length === 0 && page.next;
  return hasOnlySearched ? referralsAfter(page.next, filter, limit) : page;
}

export function queueCounts(product) {
  return get(routeOf("referrals/counts", { product }));
}

export function rulingsBefore(before) {
  return get(`${SERVICE}rulings?${query({ before })}`);
}

// A case opens in the console of its own product. It carries the filter, for the next case.
export function addressOfCase({ product, decision_id: id }, filter, caller) {
  const itsConsole = product === caller.product ? "" : addressOfProduct(product);
  return itsConsole + addressOf("case", String(query({ id, ...filter })));
}

// Gives the `filter` in a page's argument, and that argument's other parts.
export function readArgument(argument) {
  const { product, topic, days, ...others } = Object.fromEntries(new URLSearchParams(argument));
  return { filter: { product, topic, days }, ...others };
}
