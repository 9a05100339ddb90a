// On a ZeroGPU Space, the hub's page around ours hands out the visitor's token for each event.

const HUB = "https://huggingface.co";
const PATIENCE_MS = 5000;

/**
 * Asks for it as Gradio's own client does. With no answer, the hub counts the visitor by address.
 * @returns {Promise<Record<string, string>>}
 */
export async function quotaHeaders() {
  if (!window.supports_zerogpu_headers) return {};
  const { port1, port2 } = new MessageChannel();
  const headers = await new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, PATIENCE_MS);
    window.parent.postMessage("zerogpu-headers", HUB, [port2]);
  });
  port1.close();
  return headers ?? {};
}
