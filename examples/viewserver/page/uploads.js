// Uploads files one after another. Each has a row, for its progress and then its result.
const MAX_TRIES = 5;
let lastUpload = Promise.resolve();

function inUnits(count, step, units) {
  const power = clamp(Math.floor(Math.log2(count) / Math.log2(step)), 0, units.length - 1);
  return `${Number((count / step ** power).toFixed(1))} ${units[power]}`;
}
const inBytes = count => inUnits(count, 1024, ["bytes", "KiB", "MiB", "GiB", "TiB"]);

// The server gives exact counts, which suit a program better than a person.
const inPlainWords = text => text
  .replace(/(\d+) bytes/g, (_, count) => inBytes(count))
  .replace(/(\d{7,}) pixels/g, (_, count) => `${Number((count / 1e6).toFixed(1))} megapixels`);

class Upload {
  constructor(file) {
    this.file = file;
    this.name = file.name.replace(/(.)\.[^.]*$/, "$1");
    this.row = $("upload-row").content.firstElementChild.cloneNode(true);
    this.row.querySelector("b").textContent = file.name;
    this.row.querySelector("button").onclick = () => {
      this.row.remove();
      this.request?.abort();
    };
    $("uploads").append(this.row);
  }

  tell(text) {
    this.row.querySelector(".result").textContent = text;
  }

  end(kind, text) {
    this.row.querySelector("progress").hidden = true;
    this.row.classList.add(kind);
    this.tell(text);
  }

  // Not fetch(), which reports no progress.
  send(headers) {
    const request = this.request = new XMLHttpRequest();
    request.open("PUT", pathOf(this.name));
    for (const name in headers) request.setRequestHeader(name, headers[name]);
    request.upload.onprogress = ({ loaded, total }) => {
      this.row.querySelector("progress").value = loaded / (total || 1);
      this.tell(loaded < total ? `${inBytes(loaded)} of ${inBytes(total)}` : "Storing…");
    };
    request.send(this.file);
    return new Promise(resolve => request.onloadend = () => resolve(request));
  }

  // The condition makes the server refuse if the name has changed hands since the question.
  async store() {
    let agreed, reply;
    for (let i = 0; i < MAX_TRIES; i++) {
      await refreshImages();
      if (!this.row.isConnected) return null;
      if (this.file.size > maxBody)
        throw failure(413, `the file is ${inBytes(this.file.size)}, ` +
                           `and the server takes up to ${inBytes(maxBody)}`);
      const old = images.get(this.name);
      if (old && old.version !== agreed && !confirm(`Replace “${this.name}”?`)) return null;
      agreed = old?.version;
      const condition = old ? matching(old) : { "If-None-Match": "*" };
      reply = await change(this.name, () => this.send(condition));
      if (reply.status >= 200 && reply.status < 300) return reply;
      if (reply.status !== 412 && reply.status !== 503) break;
      if (reply.status === 503) await new Promise(resolve => setTimeout(resolve, 1000));
    }
    throw failure(reply.status, inPlainWords(reply.responseText));
  }

  async run() {
    this.row.scrollIntoView({ block: "nearest" });
    try {
      const reply = await this.store();
      if (reply) this.succeed(reply.getResponseHeader("Image-Reduced-From"));
      else this.end("skipped", `Not uploaded. “${this.name}” stays as it was.`);
    } catch (error) {
      this.end("failed", `Not uploaded: ${error.message}.`);
    }
  }

  succeed(reducedFrom) {
    const image = images.get(this.name), notes = [];
    if (image && reducedFrom)
      notes.push(`It was reduced from ${reducedFrom.replace("x", " × ")} ` +
                 `to ${image.width} × ${image.height}, to fit the device.`);
    if (image && Math.abs(image.width / image.height - 2) > 0.02)
      notes.push(`It is ${image.width} × ${image.height}, so it will look distorted: ` +
                 "a full panorama is twice as wide as it is high.");
    this.end(notes.length ? "warned" : "stored", ["Uploaded.", ...notes].join(" "));
    if (image) chooseImage(this.name);
  }
}

function uploadAll(files) {
  for (const row of $("uploads").querySelectorAll(".stored, .skipped")) row.remove();
  for (const file of files) {
    const upload = new Upload(file);
    lastUpload = lastUpload.then(() => upload.run());
  }
}

$("upload").onclick = () => $("file").click();
$("file").onchange = () => {
  uploadAll($("file").files);
  $("file").value = "";
};
ondragover = event => event.preventDefault();
ondrop = event => {
  event.preventDefault();
  uploadAll(event.dataTransfer.files);
};
