// Spreads one run of cells along its rows, into a texture that is screen pixels wide and rows high.
uniform sampler2D values;
uniform float peak;
// The run's first column in `values`, and its number of columns.
uniform ivec2 run;
// The run's column at the left edge of the screen, and columns for each device pixel.
uniform vec2 columnMapping;
// Sums of voted ramp positions, of votes, and of the squared kernel.
out vec4 sums;

// Hot cells outvote cold neighbours, so that a hotspot keeps its colour.
const float EMPHASIS = 5.0;

void main() {
  int row = int(gl_FragCoord.y);
  float column = columnMapping.x + gl_FragCoord.x * columnMapping.y;
  float sigma = sigmaAt(gl_FragCoord.y).x;
  ivec2 cells = cellsInReach(column, sigma, run.y);

  sums = vec4(0.0);
  for (int cell = cells.x; cell <= cells.y; cell++) {
    float value = texelFetch(values, ivec2(run.x + cell, row), 0).r;
    if (value > 0.0) {
      float position = min(log(1.0 + value) / log(1.0 + peak), 1.0);
      float vote = exp2(EMPHASIS * position);
      float share = kernel((float(cell) + 0.5 - column) / sigma);
      sums.xyz += share * vec3(vote * position, vote, share);
    }
  }
}
