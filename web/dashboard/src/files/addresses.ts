import { byId, showText } from "../dom";
import { attempt } from "../panels/error";
import type { Scene } from "../state/scene";
import { watch } from "../state/signal";

const COPIED_MILLISECONDS = 1500;

/** The addresses to paste into QGIS. They never hold the token. */
export function addAddresses(scene: Scene): void {
  const paths = { ows: "/ows", ogc: "/ogc", xyz: "/tiles/density/{z}/{x}/{y}.png" };
  for (const [name, path] of Object.entries(paths)) {
    const [input, button] = [byId<HTMLInputElement>(`address-${name}`), byId(`copy-${name}`)];
    watch([scene.about], () => {
      input.value = `${scene.about.value?.root_url ?? location.origin}${path}`;
    });
    button.onclick = () =>
      attempt("copy", async () => {
        input.select();
        // The clipboard is open only to pages that came securely.
        if (!navigator.clipboard) throw new Error("it is selected, so press Ctrl+C");
        await navigator.clipboard.writeText(input.value);
        button.textContent = "Copied";
        setTimeout(() => showText(button, "Copy"), COPIED_MILLISECONDS);
      });
  }
}
