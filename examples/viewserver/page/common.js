// What the other scripts share. Names and the server's words reach the page only as text and
// values, never as markup.
const $ = id => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const pathOf = name => "images/" + encodeURIComponent(name);
const NO_ANSWER = "the server does not answer";

// An empty text hides the panel. The same text again is left alone, or it would be read out again.
function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).hidden = !text;
}
for (const id of ["notice", "error"]) $(id).onclick = () => say(id, "");

// `status` is 0 if no answer came.
const failure = (status, text) => Object.assign(new Error(text.trim() || NO_ANSWER), { status });

// The deadline covers the body too, so that a server that hangs cannot hold the page.
async function ask(path, { seconds = 5, controller = new AbortController(), ...options } = {}) {
  const deadline = setTimeout(() => controller.abort(), 1000 * seconds);
  let response, body;
  try {
    response = await fetch(path, { ...options, signal: controller.signal });
    body = await response.blob();
  } catch {
    throw failure(0, NO_ANSWER);
  } finally {
    clearTimeout(deadline);
  }
  if (!response.ok) throw failure(response.status, await body.text());
  return { headers: response.headers, body };
}
