// Runs in the page's head. It fetches all the modules at once, so that none waits for its importer.
{
  const folder = window.gradio_config.root + tokendial.folder;
  for (const path of tokendial.modules) {
    const link = { rel: "modulepreload", href: folder + path };
    document.head.append(Object.assign(document.createElement("link"), link));
  }
  /** @type {Record<string, Promise<any>>} */
  const loaded = {};
  tokendial.load = (path) => (loaded[path] ??= import(folder + path));
}
