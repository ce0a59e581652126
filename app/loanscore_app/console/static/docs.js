// The API's reference. It shares the console's key, without which it cannot show the live fields.
import { authorization } from "./api.js";
import { changeKey, key } from "./session.js";

function followKey(nextKey) {
  if (nextKey !== key) changeKey(nextKey);
}

// Swagger UI passes each of its own actions to the function of that name, and runs what it returns.
const wrapActions = {
  authorize: (original) => (credentials) => {
    original(credentials);
    followKey(credentials.key.value.trim() || null);
  },
  logout: (original) => (schemes) => {
    original(schemes);
    followKey(null);
  },
};

const page = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  validatorUrl: null,
  deepLinking: true,
  plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
  requestInterceptor(request) {
    return { ...request, headers: { ...authorization(), ...request.headers } };
  },
  onComplete() {
    if (key) page.preauthorizeApiKey("key", key);
  },
});
