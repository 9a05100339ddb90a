// What tsc must know about the page that its scripts run in.

/** Made by ui/static/loader.js. */
declare const tokendial: {
  /** What the server put in the page. */
  data: Record<string, any>;
  /** Imports a module by its path under ui/. */
  load(path: string): Promise<any>;
};

interface Window {
  gradio_config: { root: string };
}

/** Whatever an exempt script exports is untyped. A checked script keeps its own types. */
declare module "*.js";
