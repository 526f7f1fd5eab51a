import type { Map as MapLibreMap } from "maplibre-gl";
import { byId } from "../dom";
import type { AutoFit } from "../map/auto-fit";
import { Viewport } from "../map/viewport";
import { causeOf, showError } from "../panels/error";
import { launchFlights } from "../server/api";
import type { FlightRequest } from "../server/protocol";
import { flightAlong } from "./arrow";
import { ArrowTool } from "./arrow-tool";

const RANDOM_FLIGHTS = 300;
const RANDOM_FLIGHT_SECONDS = 15;
const DRAWN_FLIGHT_SECONDS = 10;

function launch(request: FlightRequest): void {
  launchFlights(request).catch((error) => showError(`Could not launch: ${causeOf(error)}`));
}

/** The two ways to ask the simulator for flights. */
export class FlightControls {
  private readonly arrowTool: ArrowTool;

  constructor(map: MapLibreMap, autoFit: AutoFit) {
    this.arrowTool = new ArrowTool(map, (start, end) =>
      launch(flightAlong(map, start, end, DRAWN_FLIGHT_SECONDS)),
    );
    byId("launch-flights").onclick = () => {
      const area = new Viewport(map).area();
      launch({ count: RANDOM_FLIGHTS, area, seconds: RANDOM_FLIGHT_SECONDS });
    };
    // The user is aiming at this view, so it must not drift off to the new flights' extent.
    byId("flights").addEventListener("click", () => autoFit.stop());
  }

  setAvailable(isAvailable: boolean): void {
    byId("flights").hidden = !isAvailable;
    if (!isAvailable) this.arrowTool.cancel();
  }
}
