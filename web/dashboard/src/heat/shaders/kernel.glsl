// Shared by all stages. Each cell with weight spreads as a Gaussian that is round on the screen.
// A Gaussian is separable, so one pass spreads along the rows and a second across them.
precision highp float;
precision highp int;
precision highp sampler2D;

// The width and height of a cell in CSS pixels, were it on the equator.
uniform vec2 cellPixels;
// The latitude of the field's south edge, and the height of a row, in radians.
uniform vec2 rowLatitudes;
// The least standard deviation in CSS pixels, which keeps a lone target easy to see.
uniform float leastSigma;
// The kernel grows with Mercator's stretch up to this factor.
uniform float mostStretch;

// Wide enough to hide the grid, as a share of the cell's longer side.
const float SIGMA_CELLS = 0.62;
// The kernel ends this many sigmas out.
const float REACH = 2.8;
// Bounds the work near the poles, where Mercator draws cells as slivers.
const float WIDEST_SIGMA = 8.0;

// The kernel's standard deviation, in columns and in rows.
vec2 sigmaAt(float row) {
  float latitude = rowLatitudes.x + row * rowLatitudes.y;
  vec2 cell = cellPixels / vec2(1.0, max(cos(latitude), 0.08));
  float longerSide = max(cell.x, min(cell.y, cellPixels.y * mostStretch));
  float pixels = max(SIGMA_CELLS * longerSide, leastSigma);
  return min(pixels / cell, WIDEST_SIGMA);
}

// One at the centre, and lowered to meet zero at its reach so that it leaves no edge.
float kernel(float sigmas) {
  const float TAIL = exp(-0.5 * REACH * REACH);
  return max(exp(-0.5 * sigmas * sigmas) - TAIL, 0.0) / (1.0 - TAIL);
}

// The first and last of `count` cells whose centres lie within reach of a position.
ivec2 cellsInReach(float position, float sigma, int count) {
  float first = ceil(position - 0.5 - REACH * sigma);
  float last = floor(position - 0.5 + REACH * sigma);
  return ivec2(clamp(first, 0.0, float(count)), clamp(last, -1.0, float(count - 1)));
}
