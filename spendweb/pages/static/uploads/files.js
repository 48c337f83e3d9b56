// The files in a drop, with folders opened to any depth.

// An agent's folder also holds credentials, settings and its prompt history, which must stay where they are.
const TRANSCRIPT = /\.jsonl(\.gz|\.zst)?$|^(session|T)-.*\.json$|\.messages\.json$/;
const NOT_A_TRANSCRIPT = /^(history|session_index)\.jsonl/;

export async function droppedFiles(transfer) {
  // A drop's items can be read only while its event lasts, so all are taken before the first wait.
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? transcriptsIn(entry) : [item.getAsFile()];
  });
  return (await Promise.all(found)).flat();
}

async function transcriptsIn(folder) {
  const reader = folder.createReader();
  const readSome = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const files = [];
  for (let entries = await readSome(); entries.length; entries = await readSome()) {
    for (const entry of entries) {
      if (entry.isDirectory) files.push(...(await transcriptsIn(entry)));
      else if (TRANSCRIPT.test(entry.name) && !NOT_A_TRANSCRIPT.test(entry.name)) {
        files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
      }
    }
  }
  return files;
}
