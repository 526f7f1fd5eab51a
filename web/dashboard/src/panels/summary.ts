import { byId, showText } from "../dom";
import type { Status } from "../server/protocol";
import { formatCount, formatTime } from "./format";

const STATE_NAMES = {
  waiting: "No data yet",
  live: "Live",
  finished: "Finished",
  troubled: "Interrupted",
  lost: "Offline",
};
type State = keyof typeof STATE_NAMES;

function showState(state: State, message: string): void {
  document.body.dataset.state = state;
  showText(byId("state"), STATE_NAMES[state]);
  showText(byId("state-message"), message);
}

function showProblems(problems: string[]): void {
  const sentences = problems.map((text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
  showText(byId("problems"), sentences.join("\n"));
}

function whyEmpty({ finished, rejected, flights }: Status): string {
  if (rejected > 0) return "Every record was rejected. The server's log says why.";
  if (finished) return "The input has ended and held no reports.";
  return flights ? "The sky is empty. Launch some flights." : "Waiting for the first report…";
}

export function showStatus(status: Status): void {
  const isEmpty = status.accepted === 0;
  const state = status.finished ? "finished" : isEmpty ? "waiting" : "live";
  if (status.problems.length > 0) showState("troubled", "");
  else showState(state, isEmpty ? whyEmpty(status) : "");
  showProblems(status.problems);

  byId("figures").hidden = false;
  showText(byId("targets-label"), status.finished ? "Targets at end" : "Targets");
  showText(byId("targets"), formatCount(status.targets));
  // Once the input has ended, the total says more than a rate of zero.
  const reports = status.finished ? status.accepted : status.reports_per_second;
  showText(byId("reports-label"), status.finished ? "Reports" : "Reports / s");
  showText(byId("reports"), formatCount(reports));
  showText(byId("rejected"), formatCount(status.rejected));
  byId("rejected-figure").hidden = status.rejected === 0;
  showText(byId("time"), status.time ? formatTime(status.time) : "");
}

export function showConnectionLost(): void {
  showState("lost", "Connection lost. Reconnecting…");
  showProblems([]);
}
