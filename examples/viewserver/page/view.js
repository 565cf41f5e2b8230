// Fetches and shows the view. `fov` spans the screen's longer side, so that an upright phone is not
// stretched to a desktop's width.
const FRONT = { yaw: 0, pitch: 0, fov: 90 };
const camera = { image: "", ...FRONT };

const FRAME_MS = 100, REST_MS = 200, MIN_SCALE = 0.2;
let movingScale = 1; // Of a frame's sides while the view moves. It follows the link's speed.
let isMoving = false, isStale = false, isDrawing = false, inFlight = null, restTimer, retryTimer;

function pathOfView(scale) {
  const { clientWidth: width, clientHeight: height } = $("stage");
  const longer = Math.max(width, height, 1);
  const density = scale * Math.min(devicePixelRatio, 2560 / longer);
  const size = [width, height].map(side => Math.max(1, Math.round(side * density))).join("x");
  const across = Math.atan(Math.tan(camera.fov * Math.PI / 360) * width / longer) * 360 / Math.PI;
  const [yaw, pitch, fov] = [camera.yaw, camera.pitch, across].map(angle => angle.toFixed(2));
  return `${pathOf(camera.image)}/view?yaw=${yaw}&pitch=${pitch}&fov=${fov}&size=${size}`;
}

async function showFrame(scale) {
  const path = pathOfView(scale), controller = new AbortController(), start = performance.now();
  inFlight = { scale, controller, start, isDropped: false };
  const { body } = await ask(path, { seconds: 60, controller });
  // A frame's bytes, and so its time, go with the square of its scale.
  const fitting = scale * Math.sqrt(FRAME_MS / Math.max(1, performance.now() - start));
  movingScale = clamp(fitting, MIN_SCALE, 1);
  URL.revokeObjectURL($("view").src);
  $("view").src = URL.createObjectURL(body);
  await $("view").decode();
  $("view").dataset.path = path;
  $("view").hidden = !camera.image;
}

function onFrameFailed(error) {
  if (inFlight.isDropped) return;
  retryTimer = setTimeout(draw, 1000);
  // The list can tell a deleted image, or a server that is down, and has its own words for those.
  if (error.status === 404 || error.status === 0) refreshImages();
  else say("error", `Cannot show the view: ${error.message}`);
}

// One request at a time, always for the latest state: a slow server drops frames and never lags.
async function draw() {
  const { yaw, pitch, fov } = camera;
  $("angles").textContent =
    `yaw ${Math.round(yaw)}° · pitch ${Math.round(pitch)}° · fov ${Math.round(fov)}°`;
  if (!camera.image) {
    $("view").hidden = true;
    say("error", "");
  }
  isStale = true;
  if (isDrawing) return;
  isDrawing = true;
  while (isStale && camera.image) {
    isStale = false;
    clearTimeout(retryTimer);
    await showFrame(isMoving ? movingScale : 1).then(() => say("error", ""), onFrameFailed);
  }
  isDrawing = false;
}

// Closes the connection, which also makes the server drop the work.
function dropFrame() {
  if (!isDrawing) return;
  inFlight.isDropped = true;
  inFlight.controller.abort();
}

function redraw() {
  dropFrame();
  draw();
}

function aim({ yaw, pitch, fov }) {
  camera.yaw = (yaw % 360 + 540) % 360 - 180;
  camera.pitch = clamp(pitch, -90, 90);
  camera.fov = clamp(fov, 10, 140);
}

// Frames are as small as the link needs until the view rests, and then a full one follows.
function move(change) {
  aim({ ...camera, ...change });
  if (isDrawing && inFlight.scale === 1) {
    if (performance.now() - inFlight.start > 2 * FRAME_MS) movingScale = Math.min(movingScale, 0.5);
    if (movingScale < 1) dropFrame();
  }
  isMoving = true;
  clearTimeout(restTimer);
  restTimer = setTimeout(() => {
    isMoving = false;
    if (isStale || inFlight?.scale < 1) draw();
  }, REST_MS);
  draw();
  saveAddressSoon();
}
