// The API's reference. It shares the console's key, without which it cannot show the live fields.
import { authorization } from "./parts/api.js";
import { changeKey, key } from "./parts/session.js";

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

// Swagger UI takes every reply for text, and so would spoil a workbook or a Parquet file.
function withoutFiles(name, value) {
  const isFile = value?.schema?.format === "binary";
  return isFile ? undefined : value;
}

async function description() {
  const reply = await fetch("openapi.json", { headers: authorization() });
  const described = JSON.parse(await reply.text(), withoutFiles);
  described.info.description =
    "Routes that take CSV take workbooks and Parquet too. Send those from the console or a program.";
  return described;
}

const page = SwaggerUIBundle({
  spec: await description(),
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
