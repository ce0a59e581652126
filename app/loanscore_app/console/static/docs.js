// The API's reference. It uses the console's key, so that it can show the live version's fields.
import { authorization } from "./api.js";

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  validatorUrl: null,
  requestInterceptor: (request) => ({ ...request, headers: { ...authorization(), ...request.headers } }),
});
