// Pieces of CQL. Whatever users or their data supply is quoted, so that it stays text.
import type { Area } from "../geometry";

function quoteText(text: string): string {
  return `'${text.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function isTarget(id: string): string {
  return `id = ${quoteText(id)}`;
}

/** In any letter case. */
export function contains(field: string, text: string): string {
  return `${quoteName(field)} ILIKE ${quoteText(`%${text.replace(/[\\%_]/g, "\\$&")}%`)}`;
}

export function within(area: Area): string {
  return `BBOX(geom, ${area.map((degrees) => degrees.toFixed(7)).join(", ")})`;
}

export function allOf(...conditions: string[]): string {
  return conditions.flatMap((condition) => (condition ? `(${condition})` : [])).join(" AND ");
}
