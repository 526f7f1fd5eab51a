import type { Map as MapLibreMap } from "maplibre-gl";
import { byId, showText } from "./dom";
import { FlightControls } from "./flights/controls";
import { HeatFeed } from "./heat/feed";
import { HeatLayer } from "./heat/layer";
import { AutoFit } from "./map/auto-fit";
import { addBasemap } from "./map/basemap";
import { Viewport } from "./map/viewport";
import { showError } from "./panels/error";
import { Legend } from "./panels/legend";
import { MeasureSwitch } from "./panels/measure-switch";
import { addNavigation } from "./panels/navigation";
import { showConnectionLost, showStatus } from "./panels/summary";
import { Connection, type ConnectionListener } from "./server/connection";
import type { Frame } from "./server/frame";
import type { Grid, Status, Style } from "./server/protocol";

/** Wires the parts to the server and to one another. A new feature joins here. */
export class Dashboard implements ConnectionListener {
  private readonly feed = new HeatFeed();
  private readonly measureSwitch = new MeasureSwitch(() => this.requestView());
  private readonly heat: HeatLayer;
  private readonly legend: Legend;
  private readonly autoFit: AutoFit;
  private readonly flights: FlightControls;
  private readonly connection: Connection;
  /** Known only while connected, since the next server may have another. */
  private grid?: Grid;

  constructor(
    private readonly map: MapLibreMap,
    style: Style,
  ) {
    this.heat = new HeatLayer(map, style.ramp);
    showText(byId("credit"), addBasemap(map, this.heat.id, style.tile_url));
    this.legend = new Legend(map, style.ramp);
    this.autoFit = new AutoFit(map);
    this.flights = new FlightControls(map, this.autoFit);
    addNavigation(map, this.autoFit);
    this.connection = new Connection(this);
    map.on("move", () => this.requestView());
  }

  onStatus(status: Status): void {
    this.grid = status.grid;
    showStatus(status);
    this.measureSwitch.update(status);
    this.legend.setWindow(status.window_ms);
    this.flights.setAvailable(status.flights);
    this.autoFit.update(status);
    this.requestView();
  }

  onFrame(frame: Frame): void {
    const field = this.feed.receive(frame);
    if (!field) return;
    this.heat.show(field);
    this.legend.show(field);
  }

  onError(cause: string): void {
    showError(`The server refused this view: ${cause}`);
  }

  onLost(): void {
    this.grid = undefined;
    this.feed.reset();
    this.flights.setAvailable(false);
    showConnectionLost();
  }

  private requestView(): void {
    if (!this.grid) return;
    const viewport = new Viewport(this.map);
    this.connection.sendView(this.feed.viewFor(this.grid, viewport, this.measureSwitch.measure));
  }
}
