// Makes ES modules of the sources that came with the page. Imports are relative, with no cycles.
function startTokendial(sources, data) {
  const urls = new Map();
  const IMPORT = /^((?:import|export|\}) [^"\n]*)"(\.[^"\n]+\.js)";$/gm;

  function urlOf(path) {
    if (!urls.has(path)) {
      if (!(path in sources)) throw new Error(`There is no module ${path}`);
      const source = sources[path].replace(IMPORT, (_, statement, relative) => {
        const target = new URL(relative, `file:///${path}`).pathname.slice(1);
        return `${statement}"${urlOf(target)}";`;
      });
      const named = `${source}\n//# sourceURL=tokendial/${path}`;
      urls.set(path, URL.createObjectURL(new Blob([named], { type: "text/javascript" })));
    }
    return urls.get(path);
  }

  window.tokendial = { data, load: async (path) => import(urlOf(path)) };
}
