// Keeps the image and the view in the page's address. Each chosen image is a step in the history.

// Browsers refuse a page that rewrites its address more than about three times a second.
const SAVE_MS = 400;
let saveTimer = null, isUnsaved = false;

function addressOfCamera() {
  const fields = new URLSearchParams({ image: camera.image });
  for (const name in FRONT) fields.set(name, Number(camera[name].toFixed(2)));
  return camera.image ? `#${fields}` : "#";
}

function saveAddress() {
  isUnsaved = false;
  history.replaceState(null, "", addressOfCamera());
}

function saveAddressSoon() {
  isUnsaved = true;
  if (saveTimer) return;
  saveAddress();
  saveTimer = setTimeout(() => {
    saveTimer = null;
    if (isUnsaved) saveAddressSoon();
  }, SAVE_MS);
}

function loadAddress() {
  const fields = new URLSearchParams(location.hash.slice(1)), angles = { ...FRONT };
  for (const name in FRONT) {
    const value = parseFloat(fields.get(name));
    if (Number.isFinite(value)) angles[name] = value;
  }
  aim(angles);
  camera.image = fields.get("image") ?? "";
  isUnsaved = false;
}

// The entry that is left keeps its last view, for Back.
function goToImage(name) {
  saveAddress();
  const isNewStep = camera.image && camera.image !== name;
  camera.image = name;
  if (isNewStep) history.pushState(null, "", addressOfCamera());
  else saveAddress();
}
