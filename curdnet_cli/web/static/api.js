// Calls to the server. A failure is thrown as the API's error: {code, message, ...}.
export const server = { status: null, onTokenNeeded: () => {} };

const PATIENCE_MS = 60_000;

export async function call(method, path, body, patience = PATIENCE_MS) {
  const isUpload = body instanceof FormData;
  const options = isUpload ? { method, body } : {
    method,
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
    signal: AbortSignal.timeout(patience),
  };
  const offline = () => Promise.reject({ code: "offline" });
  const response = await fetch(`api/${path}`, options).catch(offline);
  if (response.ok) return response.status === 204 ? {} : response.json().catch(offline);
  // A proxy's error page is no JSON.
  const fallback = { error: { code: "failed", message: `HTTP ${response.status}` } };
  const { error } = await response.json().catch(() => fallback);
  if (error?.code === "token_needed") server.onTokenNeeded();
  throw error ?? fallback.error;
}

export const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);
