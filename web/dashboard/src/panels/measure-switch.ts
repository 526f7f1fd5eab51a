import { byId } from "../dom";
import { MEASURE_TRAITS } from "../heat/measures";
import type { Measure, Status } from "../server/protocol";

/** Follows the server's advice on the measure until the user picks one. */
export class MeasureSwitch {
  private buttons = new Map<Measure, HTMLButtonElement>();
  private advised: Measure = "occupancy";
  private chosen?: Measure;

  constructor(private readonly onChoice: () => void) {}

  get measure(): Measure {
    // A restarted server may no longer keep the chosen measure.
    return this.chosen && this.buttons.has(this.chosen) ? this.chosen : this.advised;
  }

  update({ measures, measure }: Status): void {
    this.advised = measure;
    if (measures.join() !== [...this.buttons.keys()].join()) {
      this.buttons = new Map(measures.map((each) => [each, this.createButton(each)]));
      byId("measures").replaceChildren(...this.buttons.values());
      byId("measures").hidden = measures.length < 2;
    }
    this.markCurrent();
  }

  private createButton(measure: Measure): HTMLButtonElement {
    const button = document.createElement("button");
    button.textContent = MEASURE_TRAITS[measure].name;
    button.title = MEASURE_TRAITS[measure].title;
    button.onclick = () => {
      this.chosen = measure;
      this.markCurrent();
      this.onChoice();
    };
    return button;
  }

  private markCurrent(): void {
    for (const [measure, button] of this.buttons) {
      button.setAttribute("aria-pressed", String(measure === this.measure));
    }
  }
}
