import type { Viewport } from "../map/viewport";
import type { Frame } from "../server/frame";
import type { Grid, Measure, View } from "../server/protocol";
import { Field } from "./field";
import type { Level } from "./level";
import { chooseLevel, chooseView } from "./view-choice";

/** Turns what the map shows into views, and the frames that answer them into a field. */
export class HeatFeed {
  private wanted?: Level;
  private field?: Field;

  viewFor(grid: Grid, viewport: Viewport, measure: Measure): View {
    this.wanted = chooseLevel(grid, viewport, measure);
    return chooseView(this.wanted, viewport, measure);
  }

  /** Returns the field to draw, or nothing if the one drawn now should stay. */
  receive(frame: Frame): Field | undefined {
    if (frame.isSnapshot && this.wanted) {
      // A new connection shows the whole grid coarsely until it has our view: a flash of blobs.
      const isPlaceholder = !this.field && frame.level > this.wanted.index;
      if (!isPlaceholder) this.field = new Field(this.wanted.grid, frame);
    }
    this.field?.apply(frame);
    return this.field;
  }

  /** Call when the connection is lost. */
  reset(): void {
    this.field = undefined;
  }
}
