import { Dashboard } from "./dashboard";
import { byId } from "./dom";
import { createMap } from "./map/create-map";
import { showLastingError } from "./panels/error";
import { fetchStyle } from "./server/api";
import { loadToken } from "./server/token";

loadToken();
// Adding `#token=` to the address of an open page does not load it again.
addEventListener("hashchange", () => {
  if (location.hash.includes("token=")) location.reload();
});

try {
  const [map, style] = await Promise.all([createMap(byId("map")), fetchStyle()]);
  new Dashboard(map, style);
} catch (error) {
  showLastingError("The map could not start. It needs a browser with WebGL 2 turned on.");
  throw error;
}
