// The API's reference. It shares the console's key, and only with one can it show the live version's fields.
import { authorization, setKey } from "./api.js";

const reloading = (keyOf) => (original) => (given) => {
  original(given);
  const before = authorization().Authorization;
  setKey(keyOf(given));
  // A form that is open would keep the example that it had.
  if (authorization().Authorization !== before) location.reload();
};
const wrapActions = { authorize: reloading(({ key }) => key.value.trim()), logout: reloading(() => null) };

const page = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  validatorUrl: null,
  deepLinking: true,
  plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
  onComplete: () => authorization().Authorization && page.preauthorizeApiKey("key", authorization().Authorization.replace("Bearer ", "")),
});
