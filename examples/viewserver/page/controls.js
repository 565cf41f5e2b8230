// Turns the mouse, fingers and keys into moves of the camera.
const turn = (right, up) => move({ yaw: camera.yaw + right, pitch: camera.pitch + up });
const zoom = factor => move({ fov: camera.fov * factor });

const pointers = new Map();
$("stage").onpointerdown = event => {
  if (event.button !== 0) return;
  $("stage").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
};
$("stage").onpointerup = $("stage").onpointercancel = event => {
  pointers.delete(event.pointerId);
  if (isUnsaved) saveAddress();
};
$("stage").onpointermove = event => {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, event);
  const other = [...pointers.values()].find(pointer => pointer !== event);
  if (other) {
    const gap = from => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    return zoom(gap(last) / gap(event));
  }
  // What is at the centre follows the pointer.
  const longer = Math.max($("stage").clientWidth, $("stage").clientHeight);
  const degrees = Math.tan(camera.fov * Math.PI / 360) * 360 / Math.PI / longer;
  turn((last.clientX - event.clientX) * degrees, (event.clientY - last.clientY) * degrees);
};
$("stage").addEventListener("wheel", event => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.03 : 0.001)));
}, { passive: false });

// Also while the list of images has the focus. Space opens that, and then it takes the arrows.
onkeydown = event => {
  const step = camera.fov / 18;
  const action = {
    ArrowLeft: () => turn(-step, 0), ArrowRight: () => turn(step, 0),
    ArrowUp: () => turn(0, step), ArrowDown: () => turn(0, -step),
    "+": () => zoom(0.9), "=": () => zoom(0.9), "-": () => zoom(1 / 0.9),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
onresize = () => draw();
