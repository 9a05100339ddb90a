/** State that other modules can listen to. */
export class Emitter {
  #target = new EventTarget();

  on(name, listener) {
    this.#target.addEventListener(name, (event) => listener(event.detail));
  }

  emit(name, detail) {
    this.#target.dispatchEvent(new CustomEvent(name, { detail }));
  }
}
