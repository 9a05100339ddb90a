// What tsc must know about the page that its scripts run in.

/** Made by ui/assets.py and ui/static/boot.js. */
declare const tokendial: {
  /** What the server put in the page. */
  data: Record<string, any>;
  /** Where the modules are served, under the app's root. */
  folder: string;
  modules: string[];
  /** Imports a module by its path under ui/. */
  load(path: string): Promise<any>;
};

interface Window {
  gradio_config: { root: string };
  /** Gradio sets it once the hub's page has said so. */
  supports_zerogpu_headers?: boolean;
}

/** Whatever an exempt script exports is untyped. A checked script keeps its own types. */
declare module "*.js";
