// Each product has its own console, at its own address.

// The address of the service itself, where some routes cover all of a key's products.
export const SERVICE = location.pathname.replace(/products\/[^/]+\/$/, "");

export function addressOfProduct(name) {
  return name === "default" ? SERVICE : `${SERVICE}products/${name}/`;
}
