// The API's reference. It shares the console's key, and only with one can it show the live version's fields.
import { authorization } from "./api.js";
import { changeKey, key } from "./session.js";

const changing = (keyOf) => (original) => (given) => {
  original(given);
  if (keyOf(given) !== key) changeKey(keyOf(given));
};
const wrapActions = { authorize: changing((given) => given.key.value.trim() || null), logout: changing(() => null) };

const page = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  validatorUrl: null,
  deepLinking: true,
  plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
  onComplete: () => key && page.preauthorizeApiKey("key", key),
});
