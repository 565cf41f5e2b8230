// Follows the server's list of images, and says so when something has changed behind the page.
const POLL_MS = 2000;
let images = new Map(), maxBody = Infinity, firstVersion = null;
let numAsked = 0, numApplied = 0;
const changing = new Set(); // Names that this page is itself storing or deleting.

const matching = image => ({ "If-Match": `"${image.version}"` });

// The options are left alone where they can be, as the list may be open.
function showImages() {
  const names = [...images.keys()], options = [...$("images").options];
  if (names.length !== options.length || names.some((name, i) => name !== options[i].value))
    $("images").replaceChildren(...names.map(name => new Option(name, name)));
  if ($("images").value !== camera.image) $("images").value = camera.image;
  $("images").disabled = $("delete").disabled = !names.length;
  $("empty").hidden = names.length > 0;
  document.title = (camera.image && `${camera.image} · `) + "weir viewserver";
}

function chooseImage(name) {
  goToImage(name);
  say("notice", "");
  showImages();
  redraw();
}

function applyList(list, headers) {
  const name = camera.image, old = images.get(name), news = [];
  const hasRestarted = firstVersion && firstVersion !== headers.get("First-Version");
  const needsFrame = !$("offline").hidden || !firstVersion;
  images = new Map(list.map(image => [image.name, image]));
  maxBody = Number(headers.get("Max-Body"));
  firstVersion = headers.get("First-Version");
  say("offline", "");

  const now = images.get(name), isOwnDoing = changing.has(name);
  if (hasRestarted) news.push("The server has restarted.");
  if (name && !now && !isOwnDoing) news.push(`“${name}” is no longer on the server.`);
  if (old && now && old.version !== now.version && !hasRestarted && !isOwnDoing)
    news.push(`“${name}” has been replaced.`);
  if (news.length) say("notice", news.join(" "));
  if (!now) camera.image = list[0]?.name ?? "";
  if (camera.image !== name) saveAddress();
  showImages();
  if (needsFrame || camera.image !== name || old?.version !== now?.version) redraw();
}

// Never fails. An answer that a later one has overtaken is ignored.
async function refreshImages() {
  const number = ++numAsked;
  let apply;
  try {
    const { headers, body } = await ask("images"), list = JSON.parse(await body.text());
    apply = () => applyList(list, headers);
  } catch {
    apply = () => say("offline", "The server does not answer. Trying again…");
  }
  if (number < numApplied) return;
  numApplied = number;
  apply();
}

// The list is refreshed inside, so that the change is not taken for somebody else's.
async function change(name, action) {
  changing.add(name);
  try {
    return await action();
  } finally {
    await refreshImages();
    changing.delete(name);
  }
}

async function poll() {
  if (!document.hidden) await refreshImages();
  setTimeout(poll, POLL_MS);
}

$("images").onchange = () => {
  chooseImage($("images").value);
  $("stage").focus();
};
$("delete").onclick = async () => {
  const image = images.get(camera.image);
  if (!image || !confirm(`Delete “${image.name}”?`)) return;
  say("notice", "");
  try {
    await change(image.name,
                 () => ask(pathOf(image.name), { method: "DELETE", headers: matching(image) }));
  } catch (error) {
    const cause = error.status === 412 ? "it has just been replaced" : error.message;
    if (error.status !== 404) say("notice", `“${image.name}” was not deleted: ${cause}.`);
  }
};
onpopstate = () => {
  loadAddress();
  say("notice", "");
  showImages();
  redraw();
  refreshImages();
};
document.onvisibilitychange = () => document.hidden || refreshImages();

loadAddress();
poll();
